#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "oneside/primitives/transfer.hpp"

namespace oneside::testing {

/// What a NIC and GDRCopy have written to a mock GPU that keeps no order among such writes. It
/// shows them as CUDA allows at worst: the first only when it is flushed, and later ones at once.
class RemoteWrites {
 public:
  enum class Writer { nic, gdrcopy };

  /// Called whenever the GPU's memory has changed, as if by a kernel that polls. Set it while
  /// nothing is under way.
  std::function<void()> observer;
  /// GDRCopy's writes that came after a NIC's, with no copy submitted between. Where the two take
  /// different paths, no flush orders those.
  std::atomic<int> across_paths = 0;

  void write(Writer writer, char* to, const char* from, size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (writer == Writer::gdrcopy && after_nic_) ++across_paths;
    after_nic_ = after_nic_ || writer == Writer::nic;
    if (held_to_ != nullptr) return show(to, from, bytes);
    held_to_ = to;
    held_.assign(from, from + bytes);
  }
  void flush() {
    const std::lock_guard lock(mutex_);
    if (held_to_ != nullptr) show(std::exchange(held_to_, nullptr), held_.data(), held_.size());
  }
  void note_submission() {
    const std::lock_guard lock(mutex_);
    after_nic_ = false;
  }
  /// Changes the memory now.
  void show(void* to, const void* from, size_t bytes) const {
    copy_bytes(to, from, bytes);
    if (observer) observer();
  }

 private:
  std::mutex mutex_;
  char* held_to_ = nullptr;
  std::vector<char> held_;
  bool after_nic_ = false;
};

}  // namespace oneside::testing
