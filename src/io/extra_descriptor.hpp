#pragma once

#include "platform/descriptor.hpp"

namespace oneside::io {

/// Owns a further descriptor, or none, for a file that the program has open too.
///
/// To close any descriptor of a file drops all of the process's fcntl locks on it. One whose file
/// is locked therefore stays open after its owner's end, until a later call here finds it unlocked.
class ExtraDescriptor {
 public:
  ExtraDescriptor() = default;
  explicit ExtraDescriptor(Descriptor descriptor);
  ExtraDescriptor(const ExtraDescriptor&) = delete;
  ExtraDescriptor& operator=(ExtraDescriptor&& other) noexcept;
  ~ExtraDescriptor();

  /// Whether, with one more, they would all take at most one in `parts` of the process's limit.
  static bool fits_in(unsigned parts);

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_ = -1;
};

}  // namespace oneside::io
