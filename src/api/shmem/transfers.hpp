#pragma once

#include "api/shmem/runtime.hpp"

// OpenSHMEM's puts and gets. One copy of each template serves all the names of its width.

namespace oneside::openshmem {

inline void move_bytes(Job& job, const char* call, void* to, const void* from, size_t bytes,
                       Release release) {
  if (!checking(job)) return copy_bytes(to, from, bytes);
  if (bytes != 0) job.engine().copy({call}, to, from, bytes, release);
}

template <size_t Width>
[[gnu::noinline]] void put(Via via, void* dest, const void* source, size_t count, int pe,
                           Release release) noexcept {
  session.run(via.call, [&](Job& job) {
    const size_t bytes = total_bytes(count, Width);
    void* const to = job.remote(dest, bytes, via.resolve(job, pe));
    check_local(source, bytes);
    move_bytes(job, via.call, to, source, bytes, release);
  });
}

template <size_t Width>
[[gnu::noinline]] void get(Via via, void* dest, const void* source, size_t count, int pe,
                           Release release) noexcept {
  session.run(via.call, [&](Job& job) {
    const size_t bytes = total_bytes(count, Width);
    const void* const from = readable(job, source, bytes, via.resolve(job, pe));
    check_local(dest, bytes);
    move_bytes(job, via.call, dest, from, bytes, release);
  });
}

template <class T>
[[gnu::noinline]] void put_value(Via via, T* dest, T value, int pe) noexcept {
  session.run(via.call, [&](Job& job) {
    void* const to = job.remote(dest, sizeof value, via.resolve(job, pe));
    move_bytes(job, via.call, to, &value, sizeof value, Release::on_return);
  });
}

template <class T>
[[gnu::noinline]] T get_value(Via via, const T* source, int pe) noexcept {
  return session.run(via.call, [&](Job& job) {
    T value;
    const void* const from = readable(job, source, sizeof value, via.resolve(job, pe));
    move_bytes(job, via.call, &value, from, sizeof value, Release::on_return);
    return value;
  });
}

void put_strided(Via via, Strided strided, int pe) noexcept;
void get_strided(Via via, Strided strided, int pe) noexcept;
void put_signal(Via via, void* dest, const void* source, size_t count, size_t width, uint64_t* word,
                uint64_t value, int op, int pe, Release release) noexcept;

// These do nothing for SHMEM_CTX_INVALID.
void fence(Via via) noexcept;
void quiet(Via via) noexcept;

}  // namespace oneside::openshmem
