// Collectives across islands on GPU memory. On host memory, jobs_test.cpp runs the whole suite.

#include "proxy/proxy_job.hpp"

namespace oneside::testing {
namespace {

using namespace network;

constexpr int kPes = 5;
constexpr size_t kDestAt = 16 * MiB;

void add_bytes(void* result, const void* a, const void* b, size_t bytes) {
  std::transform(static_cast<const uint8_t*>(a), static_cast<const uint8_t*>(a) + bytes,
                 static_cast<const uint8_t*>(b), static_cast<uint8_t*>(result),
                 std::plus<uint8_t>());
}

Bytes expected_by(int pe, const Collective& call, const std::vector<Bytes>& sources) {
  const auto block_of = [&](int member) {
    return sources[member].data() + (call.scatters() ? pe * call.bytes : 0);
  };
  if (call.kind == CollectiveKind::broadcast) return sources[call.root];
  Bytes result(call.reduces() ? call.bytes : 0);
  for (int member = 0; member < kPes; ++member) {
    if (call.reduces()) add_bytes(result.data(), result.data(), block_of(member), call.bytes);
    if (call.gathers())
      result.insert(result.end(), block_of(member), block_of(member) + call.bytes);
  }
  return result;
}

/// PEs 0 to 2 are one island, and 3 and 4 another.
class AcrossIslands : public ::testing::TestWithParam<HeapPath> {
 protected:
  AcrossIslands() {
    for (int pe = 0; pe < kPes; ++pe) {
      TeamTopology& topology = topologies.emplace_back(Members{kPes, pe, 0, 1, nullptr},
                                                       [](int other) { return other / 3; });
      for (int other = 0; other < kPes; ++other) topology.distances.push_back(other - pe);
      topology.area = &areas[pe];
      topology.stride = sizeof(TeamArea);
      areas[pe].shape = {static_cast<int>(topology.neighbours().size()), topology.island_rank,
                         pe / 3 * 3, 1};
    }
  }

  void expect_exact(Collective call, size_t dest_at) {
    std::vector<Bytes> sources;
    for (int pe = 0; pe < kPes; ++pe) {
      sources.push_back(noise(call.bytes * (call.scatters() ? kPes : 1), ++seed));
      std::ranges::copy(sources[pe], job[pe].bytes);
    }
    std::vector<std::jthread> members;
    for (int pe = 0; pe < kPes; ++pe) {
      call.source = {job[pe].heap, job.stride()};
      call.dest = {job[pe].heap + dest_at, job.stride()};
      members.emplace_back([&, pe, call] {
        job[pe].collectives->run(topologies[pe], call, {add_bytes});
        const Bytes wanted = expected_by(pe, call, sources);
        EXPECT_EQ(std::memcmp(job[pe].bytes + dest_at, wanted.data(), wanted.size()), 0)
            << "kind " << static_cast<int>(call.kind) << ", " << call.bytes << " bytes, PE " << pe;
      });
    }
    members.clear();
  }

  ProxyJob job{kPes, GetParam()};
  std::vector<TeamArea> areas{kPes};
  std::vector<TeamTopology> topologies;
  unsigned seed = 0;
};
INSTANTIATE_TEST_SUITE_P(, AcrossIslands, ::testing::Values(HeapPath::staged, HeapPath::direct),
                         name_of);

TEST_P(AcrossIslands, EveryKindIsExactApartAndInPlace) {
  using enum CollectiveKind;
  for (const size_t bytes : {size_t{24}, 9 * KiB + 1, 300 * KiB}) {
    for (const CollectiveKind kind : {broadcast, fcollect, alltoall, allreduce, reducescatter}) {
      for (const size_t dest_at : {kDestAt, size_t{0}}) {
        expect_exact({.kind = kind, .bytes = bytes, .root = kind == broadcast ? 4 : 0}, dest_at);
      }
    }
  }
}

TEST_P(AcrossIslands, BytesTravelToAnIslandOnce) {
  expect_exact({.kind = CollectiveKind::broadcast, .bytes = 9 * MiB, .root = 2}, kDestAt);
  size_t sent = 0;
  for (int pe = 0; pe < kPes; ++pe) sent += job[pe].nic->rendezvous_bytes;
  EXPECT_EQ(sent, 9 * MiB);
}

}  // namespace
}  // namespace oneside::testing
