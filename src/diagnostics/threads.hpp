#pragma once

#include <functional>
#include <future>
#include <thread>

// The library's own threads, and what it does to the program's.

namespace oneside {

/// A thread that takes no signal but for its own faults.
std::thread start_own_thread(std::function<void()> body);

/// Runs `task`, which may block for ever, on such a thread. The result can be dropped at any time.
std::future<void> start_background_task(std::function<void()> task);

/// Stops every thread for good, but for the caller, the library's own, the CUDA driver's and any
/// that block signals. They keep the locks that they hold, so this is only for the way to _exit().
void freeze_program();

}  // namespace oneside
