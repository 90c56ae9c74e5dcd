#pragma once

#include <condition_variable>
#include <deque>

#include "proxy/proxy.hpp"

namespace oneside::network {

/// Threads for tasks that may wait for each other, such as kernels' collectives on different teams.
/// No task ever queues behind another: there are as many threads as there have been tasks at once.
class WorkerPool {
 public:
  /// A thread polls for `spin` after its task before it sleeps.
  WorkerPool(StartThread start_thread, Seconds spin)
      : start_thread_(std::move(start_thread)), spin_(spin) {}
  /// Waits for the tasks that have been started.
  ~WorkerPool();

  /// `task` must not throw. Its thread counts as free before the task is destroyed.
  void start(std::function<void()> task);

 private:
  void work();

  StartThread start_thread_;
  Seconds spin_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;
  std::atomic<bool> has_tasks_ = false;
  size_t free_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace oneside::network
