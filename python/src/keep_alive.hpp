#pragma once

#include <deque>
#include <map>

#include "gpu.hpp"
#include "spans.hpp"

namespace oneside::python {

/// Keeps the local arrays of calls alive until those are done. The GIL guards it. To let go of an
/// array may run any Python code, so that comes after the bookkeeping.
class KeepAlive {
 public:
  /// For a call that has been made, and is not blocking. `bytes` is the memory that this holds.
  void keep_until_quiet(nb::handle array, const Span& span, size_t bytes);
  bool await_quiet() const { return !until_quiet_.empty(); }
  /// Whether it is time for a quiet, which a program that relies on signals may never make.
  bool are_too_many() const;
  /// Stands for the calls so far. A quiet completes only those from before it began.
  uint64_t mark() const { return released_ + until_quiet_.size(); }
  void release_up_to(uint64_t mark);

  /// For a call that has been put on `stream`.
  void keep_until_passed(nb::handle array, const Span& span, void* context, void* stream);
  void release_passed();

  bool empty() const { return until_quiet_.empty() && by_stream_.empty(); }
  /// For when nothing runs any more.
  void release_all();

 private:
  struct Entry {
    nb::object array;
    Export exported;
    size_t bytes = 0;
    gpu::Event event{};
  };

  std::deque<Entry> until_quiet_;
  uint64_t released_ = 0;
  size_t bytes_ = 0;
  std::map<void*, std::deque<Entry>> by_stream_;
};

}  // namespace oneside::python
