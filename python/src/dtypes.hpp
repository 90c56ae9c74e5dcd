#pragma once

#include "arguments.hpp"

// The types of elements, how each library spells them, and single values of them.

namespace oneside::python {

/// DLPack's kinds of number.
enum class Kind : uint8_t {
  integer = 0,
  unsigned_integer = 1,
  real = 2,
  bfloat = 4,
  complex = 5,
  boolean = 6,
  float8_e4m3fn = 10,
  float8_e5m2 = 12,
};

/// There is one of each, so their addresses can be compared.
struct DType {
  const char* name;
  Kind kind;
  uint8_t width;
  const char* typestr;             ///< As in NumPy's array interface.
  std::optional<Element> element;  ///< Where it has reductions.
  const char* layout = nullptr;    ///< As in Python's `struct`, for one that is not an integer.

  bool is_integer() const { return kind == Kind::integer || kind == Kind::unsigned_integer; }
};

/// Takes a name, a Python type, or a dtype of NumPy, CuPy or PyTorch.
const DType& dtype_of(nb::handle spelling);
const DType& dtype_of_typestr(nb::handle typestr);
/// Null if there is none.
const DType* dtype_of_dlpack(uint8_t kind, unsigned bits);

/// One element's bytes, for a dtype of up to 8.
uint64_t to_bits(const DType& dtype, nb::handle value);
nb::object from_bits(const DType& dtype, uint64_t bits);

}  // namespace oneside::python
