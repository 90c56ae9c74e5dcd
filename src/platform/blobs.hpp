#pragma once

#include <cstddef>
#include <functional>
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
    const Blob whole{start + words()[1 + index], start + words()[2 + index]};
    return part_ ? part_(whole) : whole;
  }

  /// The list of `part(blob)` for each, in the same file.
  Blobs parts(std::function<Blob(Blob)> part) const {
    Blobs result = *this;
    result.part_ = [outer = part_, part = std::move(part)](Blob whole) {
      return part(outer ? outer(whole) : whole);
    };
    return result;
  }

 private:
  /// The count, where each begins in the file, and where the last ends.
  const size_t* words() const { return reinterpret_cast<const size_t*>(memory_->data()); }

  std::shared_ptr<const Mapping> memory_;
  std::function<Blob(Blob)> part_;
};

}  // namespace oneside
