#pragma once

#include <map>
#include <vector>

#include "api/nvshmem/harness/numbers.hpp"

namespace oneside::testing {

/// What a wait or test watches, and what it makes of that.
struct Watch {
  enum { one, all, any, some } quantity;
  bool blocks;
  bool vector;
};
Watch watch(Op op);

constexpr bool is_get(Op op) { return op >= Op::get && op <= Op::g; }

/// The elements of a collective's source and dest, for a team of `n_pes`.
size_t source_count(const Call& call, size_t n_pes);
size_t dest_count(const Call& call, size_t n_pes);

/// The memory of all PEs, under this PE's addresses, with calls made on it one at a time.
class Model {
 public:
  /// `contents` has one entry for each PE.
  void add(const char* base, std::vector<Bytes> contents);
  void remove(const char* base) { regions_.erase(base); }

  /// Where `pe` has `bytes` bytes at `address`. Throws unless one region holds them all.
  char* at(int pe, const char* address, size_t bytes);

  /// Makes a call that is no collective, and gives what it would return. Throws for a wait that
  /// would block, or whose result is not certain.
  uint64_t perform(int pe, const Call& call);

  void perform_collective(const std::vector<int>& members, const Call& call);

 private:
  uint64_t transfer(int pe, const Call& call);
  uint64_t atomic(const Call& call);
  uint64_t wait(int pe, const Call& call);
  uint64_t order(int pe, const Call& call);
  void signal(const Call& call);

  std::map<const char*, std::vector<Bytes>> regions_;
};

}  // namespace oneside::testing
