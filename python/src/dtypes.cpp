#include "dtypes.hpp"

#include <bit>
#include <cmath>
#include <cstring>

namespace oneside::python {
namespace {

constexpr DType kDTypes[] = {
    {"bool", Kind::boolean, 1, "|b1", Element::u8, "?"},
    {"int8", Kind::integer, 1, "|i1", Element::i8},
    {"int16", Kind::integer, 2, "<i2", Element::i16},
    {"int32", Kind::integer, 4, "<i4", Element::i32},
    {"int64", Kind::integer, 8, "<i8", Element::i64},
    {"uint8", Kind::unsigned_integer, 1, "|u1", Element::u8},
    {"uint16", Kind::unsigned_integer, 2, "<u2", Element::u16},
    {"uint32", Kind::unsigned_integer, 4, "<u4", Element::u32},
    {"uint64", Kind::unsigned_integer, 8, "<u8", Element::u64},
    {"float8_e4m3fn", Kind::float8_e4m3fn, 1, "|V1", std::nullopt},
    {"float8_e5m2", Kind::float8_e5m2, 1, "|V1", std::nullopt},
    {"float16", Kind::real, 2, "<f2", Element::f16, "<e"},
    {"bfloat16", Kind::bfloat, 2, "<V2", Element::bf16, "<f"},  // The upper half of a float.
    {"float32", Kind::real, 4, "<f4", Element::f32, "<f"},
    {"float64", Kind::real, 8, "<f8", Element::f64, "<d"},
    {"complex64", Kind::complex, 8, "<c8", Element::c32, "<ff"},
    {"complex128", Kind::complex, 16, "<c16", Element::c64}};

/// Imported with the extension: an import can let go of the GIL, and inside a local static's
/// initialiser that could deadlock.
nb::handle struct_module;

const DType& look_up(nb::handle spelling) {
  std::string name = str_of(spelling.is_type() ? spelling.attr("__name__") : nb::borrow(spelling));
  if (name.starts_with("torch.")) name.erase(0, name.find('.') + 1);
  if (spelling.ptr() == reinterpret_cast<PyObject*>(&PyLong_Type)) name = "int64";
  if (spelling.ptr() == reinterpret_cast<PyObject*>(&PyFloat_Type)) name = "float64";
  if (spelling.ptr() == reinterpret_cast<PyObject*>(&PyComplex_Type)) name = "complex128";
  std::string all;
  for (const DType& dtype : kDTypes) {
    if (name == dtype.name) return dtype;
    all += fmt::format(", {}", dtype.name);
  }
  raise_error(PyExc_TypeError, "{} is not a supported dtype; use one of {}", repr_of(spelling),
              all.substr(2));
}

unsigned unused_bits(const DType& dtype) { return 64 - 8 * dtype.width; }

int64_t with_sign(const DType& dtype, uint64_t bits) {
  return static_cast<int64_t>(bits << unused_bits(dtype)) >> unused_bits(dtype);
}

uint64_t integer_bits(const DType& dtype, nb::handle value) {
  const nb::object number = as_integer(value);
  if (!number)
    raise_error(PyExc_TypeError, "{} takes an integer, not {}", dtype.name, repr_of(value));
  const uint64_t all = PyLong_AsUnsignedLongLongMask(number.ptr());
  const uint64_t bits = all << unused_bits(dtype) >> unused_bits(dtype);
  if (!from_bits(dtype, bits).equal(number)) {
    raise_error(PyExc_OverflowError, "{} does not fit {}", str_of(number), dtype.name);
  }
  return bits;
}

nb::handle struct_module_for(const DType& dtype) {
  if (dtype.layout == nullptr) {
    raise_error(PyExc_TypeError, "{} cannot be passed as a single value; use put or get",
                dtype.name);
  }
  return struct_module;
}

uint64_t packed_bits(const DType& dtype, nb::handle value) {
  static const nb::handle pack = interned("pack");
  const nb::handle module = struct_module_for(dtype);
  try {
    const auto bytes = nb::borrow<nb::bytes>(
        dtype.kind == Kind::complex
            ? module.attr(pack)(dtype.layout, value.attr("real"), value.attr("imag"))
            : module.attr(pack)(dtype.layout, value));
    uint64_t bits = 0;
    std::memcpy(&bits, bytes.data(), bytes.size());
    return bits;
  } catch (const nb::python_error& error) {
    if (!error.matches(module.attr("error")) && !error.matches(PyExc_AttributeError)) throw;
  }
  raise_error(PyExc_TypeError, "{} takes a number, not {}", dtype.name, repr_of(value));
}

}  // namespace

const DType& dtype_of(nb::handle spelling) {
  static const nb::handle known = nb::dict().release();  // To places in kDTypes.
  if (PyObject* const place = PyDict_GetItem(known.ptr(), spelling.ptr())) {
    return kDTypes[PyLong_AsLong(place)];
  }
  const DType& dtype = look_up(spelling);
  known[spelling] = &dtype - kDTypes;
  return dtype;
}

const DType& dtype_of_typestr(nb::handle typestr) {
  const std::string_view word = string_of(typestr);
  for (const DType& dtype : kDTypes) {
    if (word == dtype.typestr && word != "|V1") return dtype;  // Which float8 that is, none says.
  }
  return dtype_of(typestr);
}

const DType* dtype_of_dlpack(uint8_t kind, unsigned bits) {
  for (const DType& dtype : kDTypes) {
    if (dtype.kind == static_cast<Kind>(kind) && 8U * dtype.width == bits) return &dtype;
  }
  return nullptr;
}

uint64_t to_bits(const DType& dtype, nb::handle value) {
  if (dtype.is_integer()) return integer_bits(dtype, value);
  const uint64_t bits = packed_bits(dtype, value);
  if (dtype.kind != Kind::bfloat) return bits;
  if (std::isnan(std::bit_cast<float>(static_cast<uint32_t>(bits)))) return 0x7fc0;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;  // To the nearest, and a tie to the even.
}

nb::object from_bits(const DType& dtype, uint64_t bits) {
  if (dtype.kind == Kind::unsigned_integer) return nb::int_(bits);
  if (dtype.kind == Kind::integer) return nb::int_(with_sign(dtype, bits));
  if (dtype.kind == Kind::bfloat) bits <<= 16;
  const nb::object parts =
      struct_module_for(dtype).attr("unpack_from")(dtype.layout, nb::bytes(&bits, sizeof bits));
  if (dtype.kind != Kind::complex) return parts[0];
  return nb::handle(reinterpret_cast<PyObject*>(&PyComplex_Type))(*parts);
}

void bind_dtypes(nb::module_& module) {
  struct_module = nb::module_::import_("struct").release();
  nb::class_<DType>(module, "DType")
      .def_ro("name", &DType::name)
      .def_ro("width", &DType::width)
      .def_ro("typestr", &DType::typestr);
  module.def("dtype_of", dtype_of, nb::arg().none(), nb::rv_policy::reference);
  define(module, "integer", integer);
}

}  // namespace oneside::python
