// Collectives across islands on GPU memory, with threads in the place of its workers. On host
// memory, jobs_test.cpp runs the whole suite.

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

/// Gives the workers, which are CPU threads, the places where a mock GPU's bytes really are.
class MockGpuSteps final : public LocalSteps {
 public:
  static constexpr int kWorkers = 3;

  /// The last worker never finds room before the end.
  MockGpuSteps(ProxyJob& job, int pe, Reducer reducer)
      : first_heap_(job[0].heap),
        queue_(StepQueue::of(*job[pe].fifo().memory, 0, kPes)),
        steps_(queue_, kPes, kWorkers, {}),
        reducer_(reducer) {
    for (int worker = 0; worker < kWorkers - 1; ++worker) start(worker);
  }
  ~MockGpuSteps() override {
    steps_.end();
    start(kWorkers - 1);
  }

  void run(size_t bytes, unsigned sources, unsigned targets,
           std::span<char* const> buffers) override {
    std::vector<char*> real(buffers.begin(), buffers.end());
    for (char*& buffer : real) {
      if (address_of(buffer) - address_of(first_heap_) < kPes * MockMemory::kGpuStride)
        buffer = behind(buffer);
    }
    steps_.run(bytes, sources, targets, real);
  }
  bool is_on_gpu() const override { return true; }

 private:
  void start(int worker) {
    threads_.emplace_back([this, worker] {
      store(queue_.workers[worker].is_present, uint32_t{1});
      take_steps(Thread{}, queue_, worker, reducer_);
    });
  }

  const char* first_heap_;
  StepQueue& queue_;
  GpuSteps steps_;
  Reducer reducer_;
  std::vector<std::jthread> threads_;
};

class AcrossIslands : public ::testing::TestWithParam<HeapPath> {
 protected:
  void form_islands(int size) {
    for (int pe = 0; pe < kPes; ++pe) {
      TeamTopology& topology = topologies.emplace_back(Members{kPes, pe, 0, 1, nullptr},
                                                       [&](int other) { return other / size; });
      for (int other = 0; other < kPes; ++other) topology.distances.push_back(other - pe);
      topology.area = &areas[pe];
      topology.stride = sizeof(TeamArea);
      areas[pe].shape = {static_cast<int>(topology.neighbours().size()), topology.island_rank,
                         pe / size * size, 1};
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
        MockGpuSteps steps(job, pe, {add_bytes});
        job[pe].collectives->run(topologies[pe], call, steps);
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
  form_islands(GetParam() == HeapPath::staged ? 3 : 2);
  for (const size_t bytes : {size_t{24}, 9 * KiB + 1, 300 * KiB}) {
    for (const CollectiveKind kind : {broadcast, fcollect, alltoall, allreduce, reducescatter}) {
      for (const size_t dest_at : {kDestAt, size_t{0}}) {
        if (dest_at == 0 && (kind == fcollect || kind == alltoall)) continue;
        expect_exact({.kind = kind, .bytes = bytes, .root = kind == broadcast ? 4 : 0}, dest_at);
      }
    }
  }
}

TEST_P(AcrossIslands, AnAllreduceGoesInPiecesAndEveryMemberSendsItsShare) {
  form_islands(1);
  constexpr size_t kBytes = kPes * 600 * KiB;
  expect_exact({.kind = CollectiveKind::allreduce, .bytes = kBytes}, 0);
  for (int pe = 0; pe < kPes; ++pe)
    EXPECT_EQ(job[pe].nic->rendezvous_bytes, 2 * (kBytes - kBytes / kPes));
}

TEST_P(AcrossIslands, BytesTravelToAnIslandOnce) {
  form_islands(3);
  expect_exact({.kind = CollectiveKind::broadcast, .bytes = 9 * MiB, .root = 2}, kDestAt);
  size_t sent = 0;
  for (int pe = 0; pe < kPes; ++pe) sent += job[pe].nic->rendezvous_bytes;
  EXPECT_EQ(sent, 9 * MiB);
}

}  // namespace
}  // namespace oneside::testing
