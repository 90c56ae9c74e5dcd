#pragma once

#include <gmock/gmock.h>

#include "collectives/across_islands.hpp"
#include "oneside/primitives/fifo_producer.hpp"
#include "platform/mapping.hpp"
#include "proxy/worker_pool.hpp"
#include "transport/am/wire.hpp"
#include "transport/mock_channel.hpp"
#include "transport/mock_nic.hpp"
#include "transport/mock_update_kernel.hpp"

namespace oneside::testing {

inline Blobs as_blobs(const std::vector<network::Blob>& each) {
  return Blobs(Blobs::write(std::vector<Blobs::Blob>(each.begin(), each.end())));
}

/// How bytes get to and from a PE's heap: by messages over a MockChannel, or over MockNics.
enum class HeapPath {
  host,
  staged,
  staged_with_gdrcopy,
  direct,
  direct_with_gdrcopy,
  nic_host,
  nic_rails,
  nic_unordered,
  nic_gpu,
  nic_gpu_flushed,
  nic_gpu_unordered,
  nic_staged
};

inline constexpr std::array kNicPaths{HeapPath::nic_host,        HeapPath::nic_rails,
                                      HeapPath::nic_unordered,   HeapPath::nic_gpu,
                                      HeapPath::nic_gpu_flushed, HeapPath::nic_gpu_unordered,
                                      HeapPath::nic_staged};

std::string name_of(const ::testing::TestParamInfo<HeapPath>& info);

/// Proxies in one process, with heaps on mock GPUs or on the host, joined by mock NICs.
class ProxyJob {
 public:
  static constexpr size_t kHeapBytes = 32 * MiB;
  static constexpr size_t kCountersAt = 48 * MiB;
  static constexpr network::Key kKey{1, 2, 3};

  struct Pe {
    char* heap = nullptr;   ///< As the proxy knows it.
    char* bytes = nullptr;  ///< As a test reads and writes it.
    Mapping fifo_memory;
    MockCopyQueue::Counts counts;
    MockUpdateKernel::State kernel;
    MockChannel* nic = nullptr;  ///< Or `rails`, by the path.
    std::shared_ptr<MockNic::State> rails = std::make_shared<MockNic::State>();
    RemoteWrites* writes = nullptr;
    std::unique_ptr<network::Collectives> collectives;
    std::unique_ptr<network::Proxy> proxy;
    network::FifoConsumer::StartCollective on_collective;

    FifoProducer fifo() const {
      return {reinterpret_cast<FifoMemory*>(fifo_memory.data()),
              reinterpret_cast<FifoCounters*>(bytes + kCountersAt)};
    }
    uint64_t& word(size_t index) const { return reinterpret_cast<uint64_t*>(bytes)[index]; }

    /// Calls `start(operations, done)`, and waits for all that hold `done`.
    void perform(
        const std::function<void(network::Operations&, const network::Done&)>& start) const;
  };

  /// Its FIFO's first request has the number after `first_request`.
  ProxyJob(int n_pes, HeapPath path, uint32_t first_request = 0);
  ~ProxyJob();

  static int64_t stride() { return MockMemory::kGpuStride; }
  Pe& operator[](int pe) { return pes_[pe]; }
  static network::RemoteAddress remote(int pe, size_t offset) {
    return {pe, network::segment_offset(network::Segment::heap, offset)};
  }

  /// Grows every heap.
  void expose(size_t offset, size_t bytes);

  /// Whether a hang report would now show a wait in `call`.
  bool shows_wait_in(std::string_view call) const;

  /// The next that a proxy has reported, or "" if none comes soon.
  std::string next_failure();

 private:
  network::Proxy::Setup open(int number, int n_pes, HeapPath path);

  Settings settings_;
  MockMemory memory_;
  std::mutex mutex_;
  std::deque<std::string> failures_;
  std::deque<Pe> pes_;
};

/// Waits until `condition` holds, and tells whether it came to in time.
bool eventually(const std::function<bool()>& condition);

network::Bytes noise(size_t count, unsigned seed);

/// The path of the mock libgdrapi.
std::string mock_gdrapi();

/// 1, or GoogleTest's seed for this repetition if it is shuffling.
unsigned test_seed();

inline const auto kMessagePaths =
    ::testing::Values(HeapPath::host, HeapPath::staged, HeapPath::staged_with_gdrcopy,
                      HeapPath::direct, HeapPath::direct_with_gdrcopy);

}  // namespace oneside::testing
