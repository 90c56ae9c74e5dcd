#pragma once

#include <sys/types.h>

#include <span>

// To write a core file, Linux reads every page of shared memory, and so allocates those that were
// never touched. It can be told to skip ranges, but which ones is known only at the end.

namespace oneside {

/// `mapped` shows the sparse `file` from `offset` on. Has a core file skip its holes of at least
/// `least_bytes`, and hold the rest. Safe in a signal handler.
void leave_holes_out_of_core(std::span<char> mapped, int file, off_t offset, size_t least_bytes);

/// Has `prepare` run when a signal is about to dump core, which it then does as it would have. Only
/// the first call counts, and it leaves alone the signals that the program handles or ignores, and
/// all of them if core files are off.
void call_before_core(void (*prepare)());

}  // namespace oneside
