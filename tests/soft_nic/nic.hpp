#pragma once

#include <sys/types.h>

#include <cstddef>

/// The kernel's part, for the functions in preload.cpp. Each returns 0 or an error number.
namespace soft_nic {

/// Makes `fd` a context of the device whose file is uverbs`device`.
int open_context(int fd, unsigned device);
/// Takes no lock, so any thread may ask about any descriptor.
bool is_context(int fd);
int control_context(int fd, unsigned long request, void* argument);
int map_context(int fd, size_t bytes, off_t offset, void*& address);
int close_context(int fd);

}  // namespace soft_nic
