#pragma once

#include <gtest/gtest.h>

#include "oneside/primitives/run_collective.hpp"
#include "primitives/thread_job.hpp"

// What collectives on bytes are given, and what they must leave.

namespace oneside::testing {

using Kind = CollectiveKind;

inline constexpr Kind kKinds[] = {Kind::broadcast, Kind::fcollect, Kind::alltoall, Kind::allreduce,
                                  Kind::reducescatter};

inline constexpr Reducer kByteSum{[](void* result, const void* a, const void* b, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) {
    static_cast<uint8_t*>(result)[i] =
        static_cast<const uint8_t*>(a)[i] + static_cast<const uint8_t*>(b)[i];
  }
}};

inline uint8_t given(int pe, size_t at, int round) {
  return pe * 37 + at * 11 + at / 251 + round * 5;
}

inline uint8_t expected(const Collective& call, int pes, int me, size_t at, int round) {
  const size_t from = (call.scatters() ? me * call.bytes : 0) + at % call.bytes;
  if (call.kind == Kind::broadcast) return given(call.root, from, round);
  if (call.gathers()) return given(at / call.bytes, from, round);
  uint8_t sum = 0;
  for (int pe = 0; pe < pes; ++pe) sum += given(pe, from, round);
  return sum;
}

/// Fills the source, calls `run`, and checks the destination, with no barrier on either side.
template <class Run>
void check_round(Threads group, int pes, int me, const Collective& call, int round, Run run) {
  group.sync();
  for (size_t at = group.rank(); at < call.bytes * (call.scatters() ? pes : 1);
       at += group.size()) {
    call.source.local[at] = static_cast<char>(given(me, at, round));
  }
  if (call.reduces()) {
    run(kByteSum);
  } else {
    run(NoReducer{});
  }
  size_t wrong = 0;
  for (size_t at = group.rank(); at < call.bytes * (call.gathers() ? pes : 1); at += group.size()) {
    wrong +=
        static_cast<uint8_t>(call.dest.local[at]) != expected(call, pes, me, at, round) ? 1 : 0;
  }
  EXPECT_EQ(wrong, 0U) << "kind " << static_cast<int>(call.kind) << ", " << call.bytes
                       << " bytes, PE " << me;
}

}  // namespace oneside::testing
