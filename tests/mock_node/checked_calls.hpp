#pragma once

#include <fmt/format.h>
#include <nvshmem.h>

#include <algorithm>

#include "mock_node/mock_node.hpp"

// Calls for a PE on the mock, whose heap the CPU can read. A wrong result aborts.

namespace mock {

inline void check(bool holds, const std::string& what) {
  if (!holds) violated(what + " is wrong");
}

inline int term(int rank, size_t i) { return static_cast<int>((i * 7 + size_t{13} * rank) % 29); }

template <class T>
class Collectives {
 public:
  Collectives(nvshmem_team_t team, char* memory, size_t count)
      : team_(team),
        count_(count),
        source_(reinterpret_cast<T*>(memory)),
        dest_(source_ + size_ * count + 16) {}

  template <class Allreduce, class Reducescatter>
  void sum(Allreduce allreduce, Reducescatter reducescatter) {
    const auto total = [&](size_t i) {
      int all = 0;
      for (int rank = 0; rank < size_; ++rank) all += term(rank, i);
      return all;
    };
    for (T* const dest : {dest_, source_}) {
      expect("an allreduce", dest, count_, total, [&] { allreduce(team_, dest, source_, count_); });
    }
    for (T* const dest : {dest_, source_, source_ + rank_ * count_}) {
      expect(
          "a reducescatter", dest, count_, [&](size_t i) { return total(rank_ * count_ + i); },
          [&] { reducescatter(team_, dest, source_, count_); });
    }
  }

  void fcollect() {
    const size_t bytes = count_ * sizeof(T);
    expect(
        "an fcollect", dest_, size_ * count_,
        [&](size_t i) { return term(i / count_, i % count_); },
        [&] { nvshmem_fcollectmem(team_, dest_, source_, bytes); });
    expect(
        "an fcollect in place", source_, size_ * count_,
        [&](size_t i) { return term(i / count_, i); },
        [&] { nvshmem_fcollectmem(team_, source_, source_ + rank_ * count_, bytes); });
  }

  void alltoall() {
    expect(
        "an alltoall", dest_, size_ * count_,
        [&](size_t i) { return term(i / count_, rank_ * count_ + i % count_); },
        [&] { nvshmem_alltoallmem(team_, dest_, source_, count_ * sizeof(T)); });
  }

  /// Of a block for each member.
  void broadcast(int root) {
    for (T* const dest : {dest_, source_}) {
      expect(
          "a broadcast", dest, size_ * count_, [&](size_t i) { return term(root, i); },
          [&] { nvshmem_broadcastmem(team_, dest, source_, size_ * count_ * sizeof(T), root); });
    }
  }

 private:
  template <class Wanted, class Call>
  void expect(const char* name, const T* dest, size_t count, Wanted wanted, Call call) {
    for (size_t i = 0; i < size_ * count_; ++i) source_[i] = static_cast<T>(term(rank_, i));
    std::fill_n(dest_, count + 1, T{99});
    call();
    size_t i = 0;
    while (i < count && dest[i] == static_cast<T>(wanted(i))) ++i;
    check(i == count && dest_[count] == T{99},
          fmt::format("element {} of {} in {} on team {}", i, count, name, team_));
  }

  nvshmem_team_t team_;
  int size_ = nvshmem_team_n_pes(team_);
  int rank_ = nvshmem_team_my_pe(team_);
  size_t count_;
  T* source_;
  T* dest_;
};

inline nvshmem_team_t split(int start, int stride, int size,
                            nvshmem_team_t parent = NVSHMEM_TEAM_WORLD) {
  nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
  check(nvshmem_team_split_strided(parent, start, stride, size, nullptr, 0, &team) == 0, "a split");
  return team;
}

}  // namespace mock
