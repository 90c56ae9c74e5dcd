#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "platform/mapping.hpp"

namespace oneside {

/// A list of byte strings in a memory file, so that the PEs of a node need only one between them.
/// Copies share it too.
class Blobs {
 public:
  using Blob = std::span<const std::byte>;

  /// A new file that holds `each`.
  static Descriptor write(std::span<const Blob> each);

  Blobs() = default;
  /// `file` is from write(), and need not stay open.
  explicit Blobs(const Descriptor& file);

  size_t size() const { return memory_ ? words()[0] : 0; }
  Blob operator[](size_t index) const {
    const auto* const start = reinterpret_cast<const std::byte*>(memory_->data());
    return {start + words()[1 + index], start + words()[2 + index]};
  }

 private:
  /// The count, where each begins in the file, and where the last ends.
  const size_t* words() const { return reinterpret_cast<const size_t*>(memory_->data()); }

  std::shared_ptr<const Mapping> memory_;
};

}  // namespace oneside
