#include <set>

#include "api/nvshmem/harness/job.hpp"
#include "api/nvshmem/harness/trial.hpp"

namespace oneside::testing {
namespace {

SUITE_OF_FORMS(Waits, {Form::host, Form::stream, Form::thread});

constexpr size_t kCount = 5;

Bytes elements(Type type, const std::vector<uint64_t>& values) {
  Bytes bytes(values.size() * size_of(type));
  for (size_t i = 0; i < values.size(); ++i) store(type, &bytes[i * size_of(type)], values[i]);
  return bytes;
}

/// A call on `held`, comparing with `wanted`. The status array is left out if it is all zeros.
Call make_wait(Trial& trial, Form form, const Name& name, const std::vector<uint64_t>& held,
               const std::vector<uint64_t>& wanted, const std::vector<uint64_t>& status) {
  const Memory local = form == Form::host ? Memory::pageable : Memory::symmetric;
  const auto place = [&](Type type, const std::vector<uint64_t>& values, Memory memory) {
    char* const address = trial.take(kCount * size_of(type), size_of(type), memory);
    trial.set_everywhere(address, elements(type, values));
    return address;
  };
  return {.op = name.op,
          .type = name.type,
          .dest = place(name.type, held, Memory::symmetric),
          .source = place(name.type, wanted, local),
          .count = kCount,
          .value = wanted.front(),
          .status =
              status == std::vector<uint64_t>(kCount) ? nullptr : place(Type::int_, status, local),
          .indices = trial.take(kCount * sizeof(size_t), 0, local)};
}

TEST_P(Waits, EveryNameKnowsEveryComparisonAndHeedsTheStatusMask) {
  Trial trial;
  Dice& dice = trial.dice();
  for (const Name& name : names(form())) {
    if (family(name.op) != Family::wait) continue;
    const Watch kind = watch(name.op);
    // Values that a comparison of the wrong width or signedness would put in another order.
    const uint64_t top = uint64_t{1} << (8 * size_of(name.type) - 1);
    const std::vector<uint64_t> palette = {1, top / 2 + 1, top + 1, ~uint64_t{0} - 1};
    for (int how = NVSHMEM_CMP_EQ; how <= NVSHMEM_CMP_GE; ++how) {
      std::vector<uint64_t> held(kCount), wanted(kCount), status(kCount);
      bool any_met = false;
      for (size_t i = 0; i < kCount; ++i) {
        wanted[i] = i == 0 || kind.vector ? dice.pick(palette) : wanted[0];
        const auto met = [&] { return compare(name.type, held[i], how, wanted[i]); };
        // A wait must be able to return, and an index must not be a matter of choice.
        do {
          held[i] = dice.below(3) == 0 ? wanted[i] + dice.below(3) - 1 : dice.pick(palette);
        } while (kind.blocks && i == 0 && !met());
        const bool in_the_way = met()
                                    ? kind.quantity == Watch::any && any_met
                                    : kind.quantity == Watch::all && (kind.blocks || how % 2 == 0);
        status[i] = in_the_way || (i > 0 && dice.below(4) == 0) ? 1 + dice.below(9) : 0;
        any_met = any_met || (met() && status[i] == 0);
      }
      if (kind.quantity == Watch::one) status.assign(kCount, 0);
      Call call = make_wait(trial, form(), name, held, wanted, status);
      call.how = how;
      trial.everywhere(call);
    }
  }
  EXPECT_AS_MODELLED(trial, form());
}

TEST_P(Waits, AnEmptySetIsDoneAtOnce) {
  Trial trial;
  for (const Name& name : names(form())) {
    if (family(name.op) != Family::wait || watch(name.op).quantity == Watch::one) continue;
    const std::vector<uint64_t> ones(kCount, 1);
    trial.everywhere(make_wait(trial, form(), name, std::vector<uint64_t>(kCount), ones, ones));
    trial.everywhere({.op = name.op, .type = name.type});
  }
  EXPECT_AS_MODELLED(trial, form());
}

TEST_P(Waits, EveryWaitBlocksUntilAPeerWrites) {
  Trial trial;
  for (const Name& name : names(form())) {
    if (family(name.op) != Family::wait || !watch(name.op).blocks) continue;
    const Watch kind = watch(name.op);
    const size_t last = kind.quantity == Watch::one ? 0 : kCount - 1;
    std::vector<uint64_t> held(kCount, kind.quantity == Watch::all ? 7 : 0);
    held[last] = 0;
    Call wait = make_wait(trial, form(), name, held, std::vector<uint64_t>(kCount, 7),
                          std::vector<uint64_t>(kCount));
    wait.how = NVSHMEM_CMP_EQ;
    Call put{.op = Op::put, .dest = trial.take(16), .source = trial.take(16), .count = 16};
    Call flag{.op = Op::p, .type = name.type, .dest = wait.dest + last * size_of(name.type)};
    flag.value = 7;
    char* const received = trial.take(16);
    // Each PE sends only after its own wait, so all but the first are waiting early.
    for (int pe = 0; pe < n_pes(); ++pe) {
      put.pe = flag.pe = (pe + 1) % n_pes();
      trial.on(pe, put);
      trial.on(pe, {.op = Op::quiet});
      trial.on(pe, flag);
      trial.on(put.pe, wait);
      trial.on(put.pe, {.op = Op::local_copy, .dest = received, .source = put.dest, .count = 16});
    }
  }
  EXPECT_AS_MODELLED(trial, form());
}

SUITE_OF_FORMS(WaitsForAny, {Form::host, Form::thread});

TEST_P(WaitsForAny, ComeToEveryElementThatIsReadyInTime) {
  const Array<int> flags({1, 0, 1, 1, 0});
  for (const Op op : {Op::wait_until_any, Op::test_any}) {
    const Call call{
        .op = op, .type = Type::int_, .dest = flags.at(0), .count = 5, .how = NVSHMEM_CMP_NE};
    const std::vector<uint64_t> indices = run({form()}, std::vector<Call>(200, call));
    EXPECT_EQ(std::set(indices.begin(), indices.end()), (std::set<uint64_t>{0, 2, 3}));
  }
}

}  // namespace
}  // namespace oneside::testing
