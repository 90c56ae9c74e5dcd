#pragma once

#include <memory>
#include <type_traits>
#include <vector>

#include "bench/backend.hpp"

namespace oneside::bench {

struct FreeSymmetric {
  void operator()(char* memory) const;
};
using Symmetric = std::unique_ptr<char, FreeSymmetric>;

/// The benchmark's PEs, from nvshmem_init to nvshmem_finalize. Everything here is collective.
class Job {
 public:
  explicit Job(bool on_gpu);

  int pe() const { return pe_; }
  int n_pes() const { return n_pes_; }
  bool on_gpu() const { return on_gpu_; }
  Backend& backend() const { return *backend_; }

  void barrier() const;

  /// Aligned to a page; null on every PE if there is no room.
  Symmetric allocate(size_t bytes) const;

  /// Every PE's `mine`, in the order of the PEs.
  template <class T>
  std::vector<T> gather(const T& mine) const {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= kMaxGathered);
    std::vector<T> all(n_pes_);
    gather_bytes(&mine, all.data(), sizeof(T));
    return all;
  }

 private:
  static constexpr size_t kMaxGathered = 256;

  struct Library {
    Library();
    Library(const Library&) = delete;
    Library& operator=(const Library&) = delete;
    ~Library();
  };

  void gather_bytes(const void* mine, void* all, size_t bytes) const;

  Library library_;
  int pe_;
  int n_pes_;
  bool on_gpu_;
  std::unique_ptr<Backend> backend_;
  Symmetric scratch_;
};

}  // namespace oneside::bench
