#include "runtime/gpu/shared_context_copier.hpp"

#include <bit>
#include <thread>

#include "runtime/diagnosis/threads.hpp"
#include "runtime/gpu/kernel_launch.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr size_t kWord = sizeof(uint64_t);
constexpr size_t kPieceBytes = 1 * MiB;
/// Up to here a stream stores the words sooner than a kernel starts.
constexpr size_t kMostStoredBytes = 256;
/// The driver takes fewer than 256 at a time.
constexpr size_t kStoresInBatch = 255;
/// A read that the copy engine has not made by then is offered too.
constexpr auto kEngineTime = 1ms;
/// For a waiting thread to come by.
constexpr auto kOfferTime = 5ms;

std::shared_ptr<char> allocate_piece() {
  return std::static_pointer_cast<char>(allocate_pinned_zeros(kPieceBytes + 2 * kWord));
}

}  // namespace

SharedContextCopies::SharedContextCopies(const GpuEngine& gpu)
    : gpu_(gpu),
      offer_(*gpu.copy_offer()),
      for_kernels_(allocate_piece()),
      for_engine_(allocate_piece()),
      launches_(create_stream()),
      reads_(create_stream()),
      stores_(create_stream()) {}

SharedContextCopies::~SharedContextCopies() {
  if (driver_call_.valid()) driver_call_.wait();
}

bool SharedContextCopies::driver_is_free() {
  if (!driver_call_.valid()) return true;
  if (driver_call_.wait_for(0s) != std::future_status::ready) return false;
  driver_call_.get();
  return true;
}

void SharedContextCopies::call_driver(std::function<void()> call) {
  driver_call_ = start_errand([this, call = std::move(call)] {
    const ContextScope scope(gpu_.device().context());
    const RelaxedCapture relaxed;
    call();
  });
}

void SharedContextCopies::post(char* to, const char* from, size_t bytes) {
  number_ = std::max(number_ + 1, 1U);
  offer_.post(number_, to, from, bytes);
}

/// Returns whether the copy was made.
bool SharedContextCopies::withdraw() {
  offer_.withdraw();
  while (!offer_.is_withdrawn(number_)) std::this_thread::yield();
  return offer_.is_done(number_);
}

void SharedContextCopies::read(char* to, const char* from, size_t bytes) {
  const std::lock_guard lock(mutex_);
  for (size_t at = 0; at < bytes; at += kPieceBytes) {
    const size_t now = std::min(kPieceBytes, bytes - at);
    // Whole words, so that none is torn. They lie in the same pages.
    const size_t lead = address_of(from + at) % kWord;
    memcpy(to + at, read_words(from + at - lead, round_up(lead + now, kWord)) + lead, now);
  }
}

/// Returns where the words have come to.
const char* SharedContextCopies::read_words(const char* from, size_t bytes) {
  const Deadline engine_is_late = Deadline::after(driver_is_free() ? kEngineTime : 0ms);
  bool enqueued = false;
  bool offered = false;
  for (; !(offered && offer_.is_done(number_)); std::this_thread::yield()) {
    if (driver_is_free()) {
      if (std::exchange(enqueued, true)) break;
      call_driver([=, this] {
        check_cuda(cuda().cuMemcpyAsync(device_address(for_engine_.get()), device_address(from),
                                        bytes, reads_.get()),
                   "copy between the GPU and the network");
        finish(reads_.get());
      });
    }
    if (engine_is_late.passed() && !std::exchange(offered, true))
      post(for_kernels_.get(), from, bytes);
  }
  return offered && withdraw() ? for_kernels_.get() : for_engine_.get();
}

void SharedContextCopies::write(char* to, const char* from, size_t bytes) {
  const std::lock_guard lock(mutex_);
  const ContextScope scope(gpu_.device().context());
  const RelaxedCapture relaxed;
  for (size_t at = 0, now = 0; at < bytes; at += now) {
    // The widest word that is aligned and fits, so that none is torn.
    const size_t width = std::min(size_t{1} << std::countr_zero(address_of(to + at) | kWord),
                                  std::bit_floor(bytes - at));
    now = width == kWord ? std::min(kPieceBytes, (bytes - at) / kWord * kWord) : width;
    if (width == kWord) {
      write_words(to + at, from + at, now);
    } else if (width == 4) {
      store_words(to + at, from + at, now, 4);
    } else {
      write_by_kernel(to + at, from + at, now, Deadline());
    }
  }
}

void SharedContextCopies::write_words(char* to, const char* from, size_t bytes) {
  if (bytes > kMostStoredBytes && write_by_kernel(to, from, bytes, Deadline::after(kOfferTime)))
    return;
  store_words(to, from, bytes, kWord);
}

void SharedContextCopies::store_words(char* to, const char* from, size_t bytes, unsigned width) {
  std::vector<CUstreamBatchMemOpParams> batch;
  for (size_t at = 0; at < bytes; batch.clear()) {
    for (; at < bytes && batch.size() < kStoresInBatch; at += width) {
      uint64_t value = 0;
      memcpy(&value, from + at, width);
      batch.push_back(fenced_store(to + at, value, width));
    }
    check_cuda(cuda().cuStreamBatchMemOp(stores_.get(), batch.size(), batch.data(), 0),
               "store what came from the network");
  }
  finish(stores_.get());
}

/// Returns false, with nothing written, if no kernel has come by the deadline.
bool SharedContextCopies::write_by_kernel(char* to, const char* from, size_t bytes,
                                          Deadline deadline) {
  memcpy(for_kernels_.get(), from, bytes);
  post(to, for_kernels_.get(), bytes);
  for (; !offer_.is_done(number_) && !deadline.passed(); std::this_thread::yield()) {
    if (!driver_is_free() || cuda().cuStreamQuery(launches_.get()) == CUDA_ERROR_NOT_READY)
      continue;
    call_driver([this] {
      launch(gpu_.kernels().take_offer, 1, kKernelThreads, launches_.get(), NoArguments{});
    });
  }
  return withdraw();
}

}  // namespace oneside
