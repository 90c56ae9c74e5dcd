#include "proxy/proxy_job.hpp"

#include <filesystem>

#include "platform/dynamic_library.hpp"
#include "transport/am/am_transport.hpp"
#include "transport/mock_gdrapi.hpp"
#include "transport/rdma/rdma_transport.hpp"

namespace oneside::testing {

using namespace network;

namespace {

struct PathTraits {
  const char* name;
  bool on_gpu = false;
  bool direct = false;
  bool gdrcopy = false;
  /// Of PE 0. Each later PE has one fewer, down to one.
  int rails = 0;
  MockNic::Model nic = {};
};

const PathTraits& traits_of(HeapPath path) {
  static const PathTraits all[] = {
      {"host"},
      {"staged", true},
      {"staged_with_gdrcopy", true, false, true},
      {"direct", true, true},
      {"direct_with_gdrcopy", true, true, true},
      {"nic_host", false, false, false, 1, {.atomics = true}},
      {"nic_rails", false, false, false, 3},
      {"nic_unordered", false, false, false, 3, {.ordered = false}},
      {"nic_gpu", true, true, false, 3, {.atomics = true}},
      {"nic_gpu_flushed", true, true, true, 1, {.gpu_needs_flush = true}},
      {"nic_gpu_unordered", true, true, false, 3, {false, false, false, true}},
      {"nic_staged", true, false, false, 1, {.ordered = false}}};
  return all[static_cast<int>(path)];
}

}  // namespace

std::string name_of(const ::testing::TestParamInfo<HeapPath>& info) {
  return traits_of(info.param).name;
}

unsigned test_seed() {
  return ::testing::GTEST_FLAG(shuffle) ? ::testing::UnitTest::GetInstance()->random_seed() : 1;
}

std::string mock_gdrapi() {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename("libmock_gdrapi.so");
}

namespace {

/// Sends the mock GDRCopy's writes to `memory`. One job at a time can have them.
void connect_gdrapi(MockMemory& memory) {
  static MockMemory* current = nullptr;
  current = &memory;
  *static_cast<GdrHooks*>(DynamicLibrary(mock_gdrapi()).find("mock_gdr_hooks")) = {
      [](char* to, const char* from, size_t bytes) {
        current->writes_to(to).write(RemoteWrites::Writer::gdrcopy, to, from, bytes);
      },
      ProgramContext::enter};
}

}  // namespace

void ProxyJob::Pe::perform(const std::function<void(Operations&, const Done&)>& start) const {
  Pending pending;
  proxy->submit([&](Operations& operations) { start(operations, pending.done()); });
  pending.wait({});
}

Proxy::Setup ProxyJob::open(int number, int n_pes, HeapPath path) {
  const PathTraits& traits = traits_of(path);
  Pe& pe = pes_[number];
  pe.bytes = behind(memory_.of(number));
  pe.heap = traits.on_gpu ? memory_.of(number) : pe.bytes;
  pe.writes = &memory_.writes_to(pe.bytes);
  Proxy::Setup setup;
  setup.memory = traits.on_gpu ? std::make_unique<SymmetricMemory>(
                                     std::make_unique<MockCopyQueue>(memory_, number, pe.counts),
                                     std::make_unique<MockUpdateKernel>(memory_, number, pe.kernel))
                               : std::make_unique<SymmetricMemory>();
  if (traits.gdrcopy) setup.gdr = std::make_unique<GdrCopy>(mock_gdrapi());
  TransportConfig config{settings_, number,        n_pes,           kKey,
                         {},        *setup.memory, setup.gdr.get(), traits.direct};
  config.gpu_needs_flush = traits.nic.gpu_needs_flush;
  if (traits.rails == 0) {
    auto channel = std::make_unique<MockChannel>(memory_);
    pe.nic = channel.get();
    setup.transport = open_am_transport(std::move(channel), config);
    return setup;
  }
  std::vector<std::unique_ptr<Nic>> rails(std::max(1, traits.rails - number));
  for (int rail = 0; rail < std::ssize(rails); ++rail) {
    rails[rail] = std::make_unique<MockNic>(memory_, traits.nic, rail,
                                            64 * test_seed() + 4 * number + rail, pe.rails);
  }
  setup.transport = open_rdma_transport(std::move(rails), config);
  return setup;
}

ProxyJob::ProxyJob(int n_pes, HeapPath path, uint32_t first_request) : memory_(n_pes), pes_(n_pes) {
  if (traits_of(path).gdrcopy) connect_gdrapi(memory_);
  std::vector<Proxy::Setup> setups;
  std::vector<Blob> addresses(n_pes);
  for (int pe = 0; pe < n_pes; ++pe)
    addresses[pe] = setups.emplace_back(open(pe, n_pes, path)).transport->address();
  for (const Proxy::Setup& setup : setups) setup.transport->connect(as_blobs(addresses));
  for (int number = 0; number < n_pes; ++number) {
    Pe& pe = pes_[number];
    const size_t fifo_bytes = sizeof(FifoMemory) + 8 * StepQueue::bytes(n_pes);
    pe.fifo_memory = Mapping(create_memory_file("fifo", fifo_bytes), fifo_bytes);
    const FifoProducer fifo = pe.fifo();
    fifo.counters->last_stamp = fifo.counters->known_retired = fifo.memory->retired = first_request;
    std::ranges::fill(fifo.memory->stamps, first_request);

    Proxy::Setup& setup = setups[number];
    setup.start_thread = [](std::function<void()> body) {
      return std::thread([body = std::move(body)] {
        ProgramContext::is_forbidden = true;
        body();
      });
    };
    setup.awaiting = [this](const char* call, const char* what) {
      return WaitInfo{this, address_of(what), 0, 0, WaitKind::other, call};
    };
    setup.on_failure = [this](const std::exception& error) {
      const std::lock_guard lock(mutex_);
      failures_.emplace_back(error.what());
    };
    setup.fifo = fifo.memory;
    setup.gpu_ring = pe.heap + (fifo.counters->gpu_ring() - pe.bytes);
    setup.start_collective = [&pe](auto posted) { pe.on_collective(std::move(posted)); };
    pe.proxy = std::make_unique<Proxy>(std::move(setup));
    pe.proxy->set_segment(Segment::heap, {pe.heap, 2 * kHeapBytes});
    pe.collectives = std::make_unique<Collectives>(
        *pe.proxy, std::shared_ptr<char>(new char[Collectives::kAllScratchBytes],
                                         std::default_delete<char[]>()));
  }
  // In two regions, as a heap that has grown.
  expose(0, 4 * MiB);
  expose(4 * MiB, kHeapBytes - 4 * MiB);
}

void ProxyJob::expose(size_t offset, size_t bytes) {
  std::vector<Blob> keys;
  keys.reserve(pes_.size());
  for (Pe& pe : pes_) keys.push_back(pe.proxy->expose({pe.heap + offset, bytes}));
  for (Pe& pe : pes_) pe.proxy->add_remote_keys(pe.heap + offset, as_blobs(keys));
}

ProxyJob::~ProxyJob() {
  for (Pe& pe : pes_) pe.proxy->halt();
  pes_.clear();
  EXPECT_THAT(failures_, ::testing::IsEmpty());
}

// Its owner may be writing a record, but only ever with literals.
__attribute__((no_sanitize("thread"))) bool ProxyJob::shows_wait_in(std::string_view call) const {
  for (const WaitRecord& op : Waiter::wait_table().records) {
    if (load(op.since) == 0 || op.awaited.address != this) continue;
    if (const char* const name = op.awaited.call; name != nullptr && name == call) return true;
  }
  return false;
}

std::string ProxyJob::next_failure() {
  std::string failure;
  eventually([&] {
    const std::lock_guard lock(mutex_);
    if (failures_.empty()) return false;
    failure = failures_.front();
    failures_.pop_front();
    return true;
  });
  return failure;
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  for (Waiter waiter; !condition(); waiter.pause()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

Bytes noise(size_t count, unsigned seed) {
  Bytes bytes(count + 8);
  uint64_t state = seed;
  for (size_t at = 0; at < count; at += 8) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    std::memcpy(bytes.data() + at, &state, 8);
  }
  bytes.resize(count);
  return bytes;
}

}  // namespace oneside::testing
