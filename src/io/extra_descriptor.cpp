#include "io/extra_descriptor.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <utility>

#include "io/per_process.hpp"

namespace oneside::io {
namespace {

std::atomic<size_t> open_count = 0;

/// Asked in this way the kernel reports this process's locks too. It names only one lock, so
/// another process's may hide one of them. A lock with no process is of a kind that survives.
bool may_hold_lock(int descriptor) {
  struct flock whole {};
  whole.l_type = F_WRLCK;
  return ::fcntl(descriptor, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK &&
         whole.l_pid != -1;
}

/// Those that have no owner, and are yet to be closed.
class DeferredCloses {
 public:
  void add(int descriptor) {
    const std::lock_guard lock(mutex_);
    descriptors_.push_front(descriptor);
  }

  /// Tries only a few, in turn, so that the cost does not grow with their number.
  void close_unlocked() {
    const std::lock_guard lock(mutex_);
    for (size_t tries = std::min<size_t>(descriptors_.size(), 4); tries != 0; --tries) {
      const int descriptor = descriptors_.front();
      descriptors_.pop_front();
      if (may_hold_lock(descriptor)) {
        descriptors_.push_back(descriptor);
      } else {
        ::close(descriptor);
        --open_count;
      }
    }
  }

 private:
  std::mutex mutex_;
  std::deque<int> descriptors_;
};

}  // namespace

ExtraDescriptor::ExtraDescriptor(Descriptor descriptor) : descriptor_(descriptor.release()) {
  if (descriptor_ >= 0) ++open_count;
}

ExtraDescriptor& ExtraDescriptor::operator=(ExtraDescriptor&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

ExtraDescriptor::~ExtraDescriptor() {
  if (descriptor_ < 0) return;
  per_process<DeferredCloses>().add(descriptor_);
  per_process<DeferredCloses>().close_unlocked();
}

bool ExtraDescriptor::fits_in(unsigned parts) {
  per_process<DeferredCloses>().close_unlocked();
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 && open_count < limit.rlim_cur / parts;
}

}  // namespace oneside::io
