#include "runtime/check/kernel_checks.hpp"

#include <atomic>

#if ONESIDE_WITH_CUDA
#include "diagnostics/threads.hpp"
#include "oneside/primitives/check_state.hpp"
#include "platform/deadline.hpp"
#include "platform/log.hpp"
#include "runtime/gpu/gpu_engine.hpp"
#include "runtime/job.hpp"
#endif

namespace oneside {
namespace {

std::atomic<bool> has_unchecked_code = false;

#if ONESIDE_WITH_CUDA
using namespace std::chrono_literals;

/// The longest that a kernel's delivery is held back once no kernel calls the library.
constexpr auto kMostKernelDelay = 2ms;

class GpuKernelChecks final : public KernelChecks {
 public:
  GpuKernelChecks(const Job& job, GpuEngine& gpu)
      : job_(job), gpu_(gpu), state_(*gpu.check_state()) {
    write_options();
    thread_ = start_own_thread([this] { serve(); });
  }

  ~GpuKernelChecks() override {
    stopping_ = true;
    thread_.join();
  }

  void heap_changed(const void* from) override {
    if (holds_back_ && has_unchecked_code) write_options();
    if (edition_ % 2 == 0) write(state_.edition, ++edition_);
    const char* const base = job_.heap_start().local;
    const uint64_t offset = address_of(from) - address_of(base);
    while (!extents_.empty() && extents_.back().begin >= offset) extents_.pop_back();
    if (job_.heap().count() > CheckState::kMostAllocations) {
      extents_.clear();
      if (std::exchange(said_too_many_, true) || job_.my_pe() != 0) return;
      return say(
          fmt::format("--check: kernels check no bounds while there are more than {} allocations",
                      CheckState::kMostAllocations));
    }
    const size_t kept = extents_.size();
    for (const Allocation& allocation : job_.heap().allocations(kept == 0 ? base : from)) {
      const uint64_t begin = allocation.address - base;
      extents_.push_back({begin, begin + allocation.bytes});
    }
    if (extents_.size() > kept) {
      gpu_.copy({}, state_.allocations + kept, &extents_[kept],
                (extents_.size() - kept) * sizeof extents_[0], Mode::blocking);
    }
    write(state_.allocation_count, static_cast<uint32_t>(extents_.size()));
    write(state_.edition, ++edition_);
  }

  void flush_delayed(const Call& call) override {
    if (call.on_stream) return gpu_.flush_delayed(call);
    const std::lock_guard lock(mutex_);
    if (load(gpu_.wait_table().has_delay_queue) == 0) return;
    store(gpu_.wait_table().has_delay_queue, uint32_t{0});
    gpu_.flush_delayed(call);
  }

  void prepare_own_thread() override {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuda().cuThreadExchangeStreamCaptureMode(&mode);
  }

 private:
  template <class T>
  void write(T& on_gpu, const T& value) {
    gpu_.copy({}, &on_gpu, &value, sizeof value, Mode::blocking);
  }

  /// An unchecked kernel's quiet would not complete what a checked one has held back.
  void write_options() {
    holds_back_ = !has_unchecked_code;
    write(state_.options,
          {static_cast<uint32_t>(kMaxPes) * job_.settings().check_seed + job_.my_pe(),
           holds_back_ ? 1U : 0U});
    if (holds_back_ || job_.my_pe() != 0) return;
    say("--check: some CUDA code was compiled without -DONESIDE_CHECK, so it is not checked and no "
        "kernel's transfers are reordered; compile every .cu file with it");
  }

  void serve() {
    prepare_own_thread();
    try {
      for (; !stopping_; Deadline::after(kMostKernelDelay).sleep()) flush_delayed({});
    } catch (const Error&) {
      return;  // The context is gone or broken, and the program's next call says so.
    }
  }

  const Job& job_;
  GpuEngine& gpu_;
  CheckState& state_;                        ///< Only for its addresses.
  std::vector<CheckState::Extent> extents_;  ///< As on the GPU; none while they are too many.
  uint32_t edition_ = 0;
  bool holds_back_ = false;
  bool said_too_many_ = false;
  std::mutex mutex_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};
#endif

}  // namespace

std::unique_ptr<KernelChecks> check_kernels([[maybe_unused]] const Job& job,
                                            [[maybe_unused]] GpuEngine* gpu) {
#if ONESIDE_WITH_CUDA
  if (gpu != nullptr) return std::make_unique<GpuKernelChecks>(job, *gpu);
#endif
  return std::make_unique<KernelChecks>();
}

void note_unchecked_code() { has_unchecked_code = true; }

}  // namespace oneside
