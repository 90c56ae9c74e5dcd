#pragma once

#include <barrier>
#include <deque>
#include <thread>
#include <vector>

#include "oneside/primitives/team.hpp"

namespace oneside::testing {

/// CPU threads as a group, in the place of a warp or a block.
struct Threads {
  unsigned own_rank;
  unsigned count;
  std::barrier<>* barrier;

  unsigned rank() const { return own_rank; }
  unsigned size() const { return count; }
  void sync() const { barrier->arrive_and_wait(); }
};

/// A job in one process: each PE has a TeamArea, a source and a destination.
class ThreadJob {
 public:
  static constexpr uint32_t kInboxPackets = 64;

  ThreadJob(int pes, size_t buffer_bytes, uint32_t first_step = 0)
      : pes_(pes),
        buffer_bytes_(divide_up(buffer_bytes, sizeof(Line)) * sizeof(Line)),
        stride_(TeamArea::bytes(kInboxPackets) + 2 * buffer_bytes_),
        memory_(pes * stride_ / sizeof(Line)) {
    for (int pe = 0; pe < pes; ++pe) {
      area(pe).shape = {pes, pe, 0, 1};
      area(pe).inbox_packets = kInboxPackets;
      area(pe).steps_taken = first_step;
    }
  }

  TeamArea& area(int pe) { return *reinterpret_cast<TeamArea*>(at(pe, 0).local); }
  Symmetric source(int pe) { return at(pe, TeamArea::bytes(kInboxPackets)); }
  Symmetric dest(int pe) { return at(pe, TeamArea::bytes(kInboxPackets) + buffer_bytes_); }

  /// Begins a collective.
  template <class Group>
  Team team(Group group, int pe) {
    group.sync();
    return {&area(pe), static_cast<int64_t>(stride_)};
  }

  /// Runs `body(pe, group)` on `threads(pe)` threads for each PE.
  template <class Count, class Body>
  void run(Count threads, Body body) {
    std::deque<std::barrier<>> barriers;
    std::vector<std::jthread> running;
    for (int pe = 0; pe < pes_; ++pe) {
      const unsigned count = threads(pe);
      std::barrier<>* const barrier = &barriers.emplace_back(count);
      for (unsigned rank = 0; rank < count; ++rank)
        running.emplace_back(body, pe, Threads{rank, count, barrier});
    }
  }

 private:
  struct alignas(TeamArea) Line {
    char bytes[alignof(TeamArea)];
  };

  Symmetric at(int pe, size_t offset) {
    return {reinterpret_cast<char*>(memory_.data()) + pe * stride_ + offset,
            static_cast<int64_t>(stride_)};
  }

  int pes_;
  size_t buffer_bytes_;
  size_t stride_;
  std::vector<Line> memory_;
};

inline unsigned one_thread(int /*pe*/) { return 1; }
/// Members of one collective need not have groups of one size.
inline unsigned mixed_threads(int pe) { return 1 + (pe + 1) % 3; }

}  // namespace oneside::testing
