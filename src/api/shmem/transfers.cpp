#include "api/shmem/transfers.hpp"

namespace oneside::openshmem {

void put_slowly(Via via, void* dest, const void* source, size_t count, size_t width, int pe,
                Mode mode) noexcept {
  session.run(via.call, [&](Job& job) {
    const size_t bytes = total_bytes(count, width);
    void* const to = job.remote(dest, bytes, via.resolve(job, pe));
    check_local(source, bytes);
    if (bytes != 0) job.engine().copy({via.call}, to, source, bytes, mode);
  });
}

void get_slowly(Via via, void* dest, const void* source, size_t count, size_t width, int pe,
                Mode mode) noexcept {
  session.run(via.call, [&](Job& job) {
    const size_t bytes = total_bytes(count, width);
    const int owner = via.resolve(job, pe);
    job.check_pe(owner);
    if (bytes == 0) return;
    const char* const from = job.copy_of(locate_readable(job, source, bytes), owner);
    check_local(dest, bytes);
    job.engine().copy({via.call}, dest, from, bytes, mode);
  });
}

void put_strided(Via via, Strided strided, int pe) noexcept {
  session.run(via.call, [&](Job& job) {
    strided.to = job.remote_strided(strided.to, strided.to_stride, strided.count, strided.width,
                                    via.resolve(job, pe));
    check_local(strided.from, strided.count);
    if (strided.count != 0) job.engine().copy({via.call}, strided);
  });
}

void get_strided(Via via, Strided strided, int pe) noexcept {
  session.run(via.call, [&](Job& job) {
    const int owner = via.resolve(job, pe);
    job.check_pe(owner);
    if (runtime().statics.is_constant(strided.from, strided.width)) {
      strided.from = job.copy_of(locate_readable(job, strided.from, strided.width), owner);
    } else {
      strided.from = job.remote_strided(strided.from, strided.from_stride, strided.count,
                                        strided.width, owner);
    }
    check_local(strided.to, strided.count);
    if (strided.count != 0) job.engine().copy({via.call}, strided);
  });
}

void put_signal(Via via, void* dest, const void* source, size_t count, size_t width, uint64_t* word,
                uint64_t value, int op, int pe, Mode mode) noexcept {
  session.run(via.call, [&](Job& job) {
    if (op != SHMEM_SIGNAL_SET && op != SHMEM_SIGNAL_ADD) {
      fail(Errc::invalid_argument,
           "{} is no signal operation; pass SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD", op);
    }
    const int target = via.resolve(job, pe);
    const size_t bytes = total_bytes(count, width);
    void* const to = job.remote(dest, bytes, target);
    const Signal signal{job.remote_word(word, sizeof *word, target), value, op == SHMEM_SIGNAL_ADD};
    check_local(source, bytes);
    if (!checking(job) && job.is_mapped(target)) {
      return put_with_signal(Thread{}, to, source, bytes, signal);
    }
    job.engine().put_with_signal({via.call}, to, source, bytes, signal, mode);
  });
}

void fence(Via via) noexcept {
  if (via.ctx == SHMEM_CTX_INVALID) return;
  session.run(via.call, [&](Job& job) {
    if (!needs_engine(job)) return release_fence();
    job.engine().fence({via.call});
  });
}

void quiet(Via via) noexcept {
  if (via.ctx == SHMEM_CTX_INVALID) return;
  session.run(via.call, [&](Job& job) {
    if (!needs_engine(job)) return complete_stores();
    job.engine().quiet({via.call});
  });
}

}  // namespace oneside::openshmem
