#include "io/faults.hpp"

#include <fcntl.h>
#include <sys/syscall.h>

#include <cerrno>

// unistd.h may define these inline, so this file does without it.
extern "C" long syscall(long number, ...) noexcept;

namespace oneside::testing {
namespace {

std::atomic<const std::function<int(SystemCall&)>*> current = nullptr;

bool allowed(SystemCall& call, int descriptor) {
  const auto* const hook = current.load();
  if (hook == nullptr) return true;
  call.direct = descriptor >= 0 && (::fcntl(descriptor, F_GETFL) & O_DIRECT) != 0;
  errno = (*hook)(call);
  return errno == 0;
}

long transfer(const char* name, long number, int descriptor, const void* buffer, size_t bytes,
              size_t offset) {
  SystemCall call{name, offset, bytes};
  return allowed(call, descriptor) ? syscall(number, descriptor, buffer, call.bytes, offset) : -1;
}

int flush(const char* name, long number, int descriptor) {
  SystemCall call{name};
  return allowed(call, descriptor) ? static_cast<int>(syscall(number, descriptor)) : -1;
}

}  // namespace

Interception::Interception(std::function<int(SystemCall&)> hook) : hook_(std::move(hook)) {
  current = &hook_;
}

Interception::~Interception() { current = nullptr; }

extern "C" {

ssize_t pread(int descriptor, void* buffer, size_t bytes, off_t offset) {
  return transfer("pread", SYS_pread64, descriptor, buffer, bytes, offset);
}

ssize_t pwrite(int descriptor, const void* buffer, size_t bytes, off_t offset) {
  return transfer("pwrite", SYS_pwrite64, descriptor, buffer, bytes, offset);
}

int fdatasync(int descriptor) { return flush("fdatasync", SYS_fdatasync, descriptor); }
int fsync(int descriptor) { return flush("fsync", SYS_fsync, descriptor); }

int rename(const char* from, const char* to) noexcept {
  SystemCall call{"rename"};
  if (!allowed(call, -1)) return -1;
  return static_cast<int>(syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0));
}
}

}  // namespace oneside::testing
