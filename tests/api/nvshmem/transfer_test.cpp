#include <numeric>

#include "api/nvshmem/harness/job.hpp"
#include "api/nvshmem/harness/programs.hpp"

namespace oneside::testing {
namespace {

SUITE_OF_FORMS(Transfers);

bool is_strided(Op op) { return op == Op::iput || op == Op::iget; }

TEST_P(Transfers, EveryNameMovesItsElements) {
  Trial trial;
  for (const Name& name : names(form())) {
    if (family(name.op) != Family::transfer) continue;
    Call call{.op = name.op, .type = name.type, .count = 3 + trial.dice().below(40)};
    if (is_strided(name.op)) {
      call.dest_stride = 3;
      call.source_stride = 2;
    }
    add_transfer(trial, call, size_of(name.type), 2 * size_of(name.type));
  }
  EXPECT_AS_MODELLED(trial, form());
}

TEST_P(Transfers, AreExactFrom0To257BytesAtEveryAlignment) {
  // Every pair of alignments at every size where that is quick. Elsewhere the pairs take turns.
  const bool is_quick = n_pes() == 2 && !launches() && is_mapped(1 - me());
  const size_t pairs_per_size = is_quick ? 256 : n_pes() <= 2 ? 16 : 3;
  for (const Op op : {Op::put, Op::get}) {
    Trial trial;
    size_t pair = 0;
    for (size_t bytes = 0; bytes <= 257; ++bytes) {
      for (size_t i = 0; i < pairs_per_size; ++i, pair += 37) {
        add_transfer(trial, {.op = op, .count = bytes}, pair % 16, pair / 16 % 16);
      }
    }
    EXPECT_AS_MODELLED(trial, form());
  }
}

TEST_P(Transfers, NonBlockingAndSignalledOnesAreExactToo) {
  Trial trial;
  for (const Op op : {Op::put_nbi, Op::get_nbi, Op::put_signal, Op::put_signal_nbi}) {
    for (size_t bytes = 0; bytes <= 257; ++bytes) {
      const size_t offset = bytes % 3 == 0 ? 0 : trial.dice().below(16);
      add_transfer(trial, {.op = op, .count = bytes}, offset, bytes % 2 == 0 ? offset : bytes % 16);
    }
  }
  EXPECT_AS_MODELLED(trial, form());
}

TEST_P(Transfers, LargeOddOnesAreExact) {
  Trial trial;
  for (const Op op : {Op::put, Op::get, Op::put_signal_nbi}) {
    for (size_t shift = 0; shift < 16; ++shift) {
      add_transfer(trial, {.op = op, .count = 2'001 + 2'222 * shift}, shift * 7 % 16,
                   shift * 8 % 15);
    }
    add_transfer(trial, {.op = op, .count = 300'007}, 4, 4);
  }
  add_transfer(trial, {.op = Op::put_signal, .count = 1'200'003}, 5, 14);
  EXPECT_AS_MODELLED(trial, form());
}

TEST_P(Transfers, StridesLeaveTheGapsAlone) {
  Trial trial;
  for (const Op op : {Op::iput, Op::iget}) {
    for (const Type type : {Type::bits8, Type::bits16, Type::bits32, Type::bits64, Type::bits128}) {
      for (const auto& [dest_stride, source_stride] : {std::pair{1, 1}, {1, 5}, {4, 1}, {2, 3}}) {
        for (const size_t count : {0, 1, 33, 515}) {
          add_transfer(trial, {.op = op,
                               .type = type,
                               .count = count,
                               .dest_stride = dest_stride,
                               .source_stride = source_stride});
        }
      }
    }
  }
  EXPECT_AS_MODELLED(trial, form());
}

TEST_P(Transfers, ReachEveryPeItselfIncluded) {
  Trial trial;
  for (int distance = 0; distance < n_pes(); ++distance) {
    for (const Op op : {Op::put, Op::get}) {
      trial.ring({.op = op, .dest = trial.take(99), .source = trial.take(99), .count = 99},
                 distance);
    }
  }
  EXPECT_AS_MODELLED(trial, form());
}

TEST_P(Transfers, NothingNeedsNoAddress) {
  Trial trial;
  for (const Op op : {Op::put, Op::put_nbi, Op::get, Op::get_nbi}) trial.ring({.op = op});
  trial.ring({.op = Op::put_signal,
              .dest = trial.take(8),
              .signal = trial.take_signal(),
              .value = 9,
              .how = NVSHMEM_SIGNAL_SET});
  EXPECT_AS_MODELLED(trial, form());
}

std::vector<Memory> local_memories(Form form) {
  if (!on_gpu()) return {Memory::pageable};
  if (form <= Form::stream) return {Memory::device, Memory::pinned, Memory::pageable};
  if (form == Form::thread) return {Memory::device, Memory::pinned, Memory::shared, Memory::stack};
  return {Memory::device, Memory::pinned, Memory::shared};
}

TEST_P(Transfers, TheLocalSideMayBeAnyMemory) {
  constexpr size_t kBytes = 400;
  for (const Memory memory : local_memories(form())) {
    SCOPED_TRACE("Memory number " + std::to_string(static_cast<int>(memory)));
    Trial trial;
    const auto copy = [&](char* dest, char* source) {
      trial.everywhere({.op = Op::local_copy, .dest = dest, .source = source, .count = kBytes});
    };
    for (const Op op : {Op::put, Op::put_signal, Op::iput, Op::get, Op::iget}) {
      for (const size_t offset : {0, 4, 12}) {
        char* const local = trial.take(kBytes, offset, memory);
        Call call{.op = op, .type = Type::int_, .dest = trial.take(kBytes), .source = local};
        if (is_get(op)) std::swap(call.dest, call.source);
        call.count = is_strided(op) ? 33 : 99;
        call.dest_stride = 3;
        call.source_stride = 2;
        call.signal = trial.take_signal();
        call.how = NVSHMEM_SIGNAL_SET;
        // What is not in a kernel's own memory is compared where it lies.
        const bool hidden = memory == Memory::shared || memory == Memory::stack;
        if (hidden) copy(local, trial.take(kBytes));
        trial.ring(call);
        if (hidden) copy(trial.take(kBytes), local);
      }
    }
    EXPECT_AS_MODELLED(trial, form());
  }
}

// Between islands, these go through both of the FIFO's rings, and round the larger.
TEST_P(Transfers, LargeOnesMayUseMemoryThatIsNotSymmetric) {
  Trial trial;
  for (const Op op : {Op::put_signal, Op::get}) {
    for (const size_t bytes :
         {16'384, 16'385, !on_gpu() || form() == Form::thread ? 140'001 : 4'500'003}) {
      Call call{.op = op,
                .dest = trial.take(bytes, 3),
                .source = trial.take(bytes, 9, on_gpu() ? Memory::device : Memory::pageable),
                .count = bytes};
      if (is_get(op)) std::swap(call.dest, call.source);
      call.signal = trial.take_signal();
      call.how = NVSHMEM_SIGNAL_ADD;
      trial.ring(call);
    }
  }
  EXPECT_AS_MODELLED(trial, form());
}

using HostTransfers = InJob;

TEST_F(HostTransfers, TheSourceMayBeOnTheStackAndReusedAtOnce) {
  constexpr int kRounds = 20;
  constexpr int kCount = 50;
  const Array<int> box(std::vector<int>(kRounds * kCount));
  int values[kCount];
  for (int round = 0; round < kRounds; ++round) {
    std::iota(values, values + kCount, 10'000 * me() + round * kCount);
    nvshmem_int_put(box.get() + round * kCount, values, kCount, next_pe());
  }
  nvshmem_barrier_all();
  std::vector<int> wanted(kRounds * kCount);
  std::iota(wanted.begin(), wanted.end(), 10'000 * previous_pe());
  EXPECT_EQ(box.read(), wanted);

  nvshmem_int_get(values, box.get(), kCount, next_pe());
  EXPECT_EQ(values[kCount - 1], 10'000 * me() + kCount - 1);
}

TEST_F(HostTransfers, PtrGivesAPeersMemoryAndMcPtrNothing) {
  const Array<int> box({-1, me()});
  for (int pe = 0; pe < n_pes(); ++pe) {
    const auto* const theirs = static_cast<const int*>(nvshmem_ptr(box.get() + 1, pe));
    EXPECT_EQ(theirs != nullptr, is_mapped(pe));
    EXPECT_EQ(theirs != nullptr ? read(theirs) : pe, pe);
  }
  EXPECT_EQ(nvshmem_ptr(box.get(), me()), box.get());
  const int on_the_stack = 0;
  EXPECT_EQ(nvshmem_ptr(&on_the_stack, next_pe()), nullptr);
  EXPECT_EQ(nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, box.get()), nullptr);
}

}  // namespace
}  // namespace oneside::testing
