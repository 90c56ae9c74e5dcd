#include "runtime/gpu/shared_context_copy_queue.hpp"

#include <bit>
#include <thread>

#include "diagnostics/threads.hpp"
#include "runtime/gpu/kernel_launch.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr size_t kWord = sizeof(uint64_t);
constexpr size_t kPieceBytes = 1 * MiB;
/// The driver takes fewer than 256 at a time.
constexpr size_t kStoresInBatch = 255;
/// A read that the copy engine has not made by then is offered too.
constexpr auto kEngineTime = 1ms;
/// For a waiting thread to come by.
constexpr auto kOfferTime = 5ms;

/// Past a piece, and the bytes on either side that make it whole words.
constexpr size_t kSpareWord = kPieceBytes + kWord;

std::shared_ptr<char> allocate_piece() {
  return std::static_pointer_cast<char>(allocate_pinned_zeros(kSpareWord + kWord));
}

void enqueue_stores(CUstream stream, std::span<const CUstreamBatchMemOpParams> stores) {
  // The driver only reads them.
  auto* const first = const_cast<CUstreamBatchMemOpParams*>(stores.data());
  check_cuda(cuda().cuStreamBatchMemOp(stream, stores.size(), first, 0),
             "store what came from the network");
}

}  // namespace

SharedContextCopyQueue::SharedContextCopyQueue(const GpuEngine& gpu, const RdmaFacts& facts)
    : ProxyCopyQueue({gpu.device().context(), [](CUcontext) {}}, facts),
      gpu_(gpu),
      offer_(*gpu.copy_offer()),
      for_kernels_(allocate_piece()),
      for_engine_(allocate_piece()),
      launches_(gpu.device()),
      reads_(gpu.device()),
      stores_(gpu.device()) {}

SharedContextCopyQueue::DriverCall::~DriverCall() {
  if (call_.valid()) call_.wait();
}

bool SharedContextCopyQueue::DriverCall::is_idle() {
  if (!call_.valid()) return true;
  if (call_.wait_for(0s) != std::future_status::ready) return false;
  call_.get();
  return true;
}

void SharedContextCopyQueue::DriverCall::start(std::function<void(CUstream)> enqueue) {
  call_ = start_background_task([this, enqueue = std::move(enqueue)] {
    const ContextScope scope(device_.context());
    const RelaxedCapture relaxed;
    enqueue(stream());
    oneside::finish(stream());
  });
}

void SharedContextCopyQueue::post(char* to, const char* from, size_t bytes) {
  number_ = std::max(number_ + 1, 1U);
  offer_.post(number_, to, from, bytes);
}

/// Returns whether the copy was made.
bool SharedContextCopyQueue::withdraw() {
  offer_.withdraw();
  while (!offer_.is_withdrawn(number_)) std::this_thread::yield();
  return offer_.is_done(number_);
}

void SharedContextCopyQueue::copy_from_gpu(char* to, const char* from, size_t bytes) {
  for (size_t at = 0; at < bytes; at += kPieceBytes) {
    const size_t now = std::min(kPieceBytes, bytes - at);
    // Whole words, so that none is torn. They lie in the same pages.
    const size_t lead = address_of(from + at) % kWord;
    memcpy(to + at, read_words(from + at - lead, round_up(lead + now, kWord)) + lead, now);
  }
}

/// Returns where the words have come to.
const char* SharedContextCopyQueue::read_words(const char* from, size_t bytes) {
  const Deadline engine_is_late = Deadline::after(reads_.is_idle() ? kEngineTime : 0ms);
  bool enqueued = false;
  bool sent = false;
  for (; !(sent && offer_.is_done(number_)); std::this_thread::yield()) {
    if (reads_.is_idle()) {
      if (std::exchange(enqueued, true)) break;
      reads_.start([to = for_engine_.get(), from, bytes](CUstream stream) {
        check_cuda(cuda().cuMemcpyAsync(device_address(to), device_address(from), bytes, stream),
                   "copy between the GPU and the network");
      });
    }
    if (engine_is_late.passed() && !std::exchange(sent, true))
      post(for_kernels_.get(), from, bytes);
  }
  return sent && withdraw() ? for_kernels_.get() : for_engine_.get();
}

void SharedContextCopyQueue::copy_to_gpu(char* to, const char* from, size_t bytes) {
  for (size_t at = 0, now = 0; at < bytes; at += now) {
    // The widest word that is aligned and fits, so that none is torn.
    const size_t width = std::min(size_t{1} << std::countr_zero(address_of(to + at) | kWord),
                                  std::bit_floor(bytes - at));
    now = width == kWord ? std::min(kPieceBytes, (bytes - at) / kWord * kWord) : width;
    if (!write_by_kernel(to + at, from + at, now)) store_words(to + at, from + at, now);
  }
}

/// Returns false, with nothing written, if no kernel has come and a stream can store the words.
bool SharedContextCopyQueue::write_by_kernel(char* to, const char* from, size_t bytes) {
  memcpy(for_kernels_.get(), from, bytes);
  post(to, for_kernels_.get(), bytes);
  const Deadline kernels_are_late = bytes < 4 ? Deadline() : Deadline::after(kOfferTime);
  for (bool tried_a_store = false; !offer_.is_done(number_); std::this_thread::yield()) {
    if (launches_.is_idle()) {
      launches_.start([kernel = gpu_.proxy_kernels().take_offer](CUstream stream) {
        launch(kernel, 1, kKernelThreads, stream, NoArguments{});
      });
    }
    if (!kernels_are_late.passed() || !stores_.is_idle()) continue;
    if (std::exchange(tried_a_store, true)) break;
    // A store cannot be taken back, so one that does no harm shows first that they get through.
    stores_.start([spare = for_engine_.get() + kSpareWord](CUstream stream) {
      enqueue_stores(stream, std::array{fenced_store(spare, 0, kWord)});
    });
  }
  return withdraw();
}

void SharedContextCopyQueue::store_words(char* to, const char* from, size_t bytes) {
  const ContextScope scope(gpu_.device().context());
  const RelaxedCapture relaxed;
  const size_t width = std::min(bytes, kWord);
  std::vector<CUstreamBatchMemOpParams> batch;
  for (size_t at = 0; at < bytes; batch.clear()) {
    for (; at < bytes && batch.size() < kStoresInBatch; at += width) {
      uint64_t value = 0;
      memcpy(&value, from + at, width);
      batch.push_back(fenced_store(to + at, value, width));
    }
    enqueue_stores(stores_.stream(), batch);
  }
  oneside::finish(stores_.stream());
}

}  // namespace oneside
