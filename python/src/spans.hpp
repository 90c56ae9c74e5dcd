#pragma once

#include <nanobind/ndarray.h>

#include <span>

#include "dtypes.hpp"

// Finds the memory of any library's array.

namespace oneside::python {

/// Whose allocator has an array's GPU memory.
enum class Allocator { unknown, torch, cupy };

/// What DLPack or the buffer protocol gave. The memory may be the export's and not the array's.
using Export = std::optional<nb::ndarray<nb::ro>>;

struct Span {
  uintptr_t address;
  size_t count;
  std::optional<int64_t> stride;  ///< In elements; nothing if there is no single one.
  const DType* dtype;
  bool on_gpu;
  Allocator allocator = Allocator::unknown;
  /// A stream that the array's library says must be waited for, or 0.
  intptr_t producer = 0;
  Export exported = std::nullopt;

  size_t bytes() const { return count * dtype->width; }
};

using Lengths = std::vector<int64_t>;

size_t count_of(const Lengths& shape);
/// The one distance between all neighbouring elements, in row-major order, if there is one.
std::optional<int64_t> even_stride(std::span<const int64_t> shape, const int64_t* strides);

/// `writable` refuses an array that is read-only.
Span span_of(nb::handle array, bool writable);

/// `name` is the parameter's.
void require_contiguous(const Span& span, const char* name);
/// Requires one dtype, and sizes in that ratio.
void require_alike(const Span& dest, const Span& source, size_t dest_parts = 1,
                   size_t source_parts = 1);

}  // namespace oneside::python
