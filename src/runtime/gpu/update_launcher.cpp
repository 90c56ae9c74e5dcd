#include "runtime/gpu/update_launcher.hpp"

#include "diagnostics/threads.hpp"
#include "runtime/gpu/kernel_launch.hpp"

namespace oneside {

UpdateLauncher::UpdateLauncher(GpuEngine& gpu)
    : gpu_(gpu),
      queue_(gpu.allocate_pinned(sizeof(UpdateQueue))),
      gates_(gpu.gates_to_me()),
      stream_(create_stream()),
      thread_(start_own_thread([this] { serve(); })) {}

UpdateLauncher::~UpdateLauncher() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void UpdateLauncher::launch(uint32_t number) {
  {
    const std::lock_guard lock(mutex_);
    wanted_ = number;
  }
  changed_.notify_one();
}

void UpdateLauncher::serve() {
  constexpr auto kCheckEvery = std::chrono::milliseconds(100);
  const RelaxedCapture relaxed;
  try {
    for (uint32_t launched = 0;;) {
      std::unique_lock lock(mutex_);
      const auto has_news = [&] { return stopping_ || wanted_ != launched; };
      if (load(queue().ended) == launched) changed_.wait(lock, has_news);
      changed_.wait_for(lock, kCheckEvery, has_news);
      const auto [wanted, stopping] = std::pair(wanted_, stopping_);
      lock.unlock();

      const ContextScope scope(gpu_.device().context());
      if (stopping) return finish(stream_.get());  // The kernel uses the queue.
      if (std::exchange(launched, wanted) != wanted) {
        oneside::launch(gpu_.proxy_kernels().update, 1, UpdateQueue::kWindow, stream_.get(),
                        UpdateLaunch{&queue(), wanted});
      } else if (const CUresult state = cuda().cuStreamQuery(stream_.get());
                 state != CUDA_ERROR_NOT_READY) {
        check_cuda(state, "apply updates");
      }
    }
  } catch (const Error&) {
    has_failed_ = true;  // The program hears of that from CUDA, and the proxy does without.
  }
}

}  // namespace oneside
