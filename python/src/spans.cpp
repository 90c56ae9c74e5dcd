#include "spans.hpp"

#include <nanobind/stl/vector.h>

#include <map>
#include <numeric>

#include "streams.hpp"

namespace oneside::python {
namespace {

/// For strides in units of which an element has `width`.
std::optional<int64_t> stride_of(nb::handle shape, nb::handle strides, int64_t width) {
  const auto lengths = nb::cast<Lengths>(shape);
  const auto steps = nb::cast<Lengths>(strides);
  if (steps.size() != lengths.size()) {
    raise_error(PyExc_ValueError,
                "an array claims the shape {} and the strides {}; fix its library", repr_of(shape),
                repr_of(strides));
  }
  if (count_of(lengths) <= 1) return 1;
  const std::optional<int64_t> step = even_stride(lengths, steps.data());
  if (!step || *step % width != 0) return std::nullopt;
  return *step / width;
}

[[noreturn]] void refuse_read_only() {
  raise_error(PyExc_ValueError, "the destination is read-only; pass an array that can be written");
}

Span from_torch(nb::handle tensor, bool /*writable*/) {
  static const nb::handle dtype = interned("dtype"), is_cuda = interned("is_cuda"),
                          is_cpu = interned("is_cpu"), is_conj = interned("is_conj"),
                          is_neg = interned("is_neg"), is_contiguous = interned("is_contiguous"),
                          data_ptr = interned("data_ptr"), numel = interned("numel");
  const DType& type = dtype_of(tensor.attr(dtype));
  const bool on_gpu = truth(tensor.attr(is_cuda));
  if (!on_gpu && !truth(tensor.attr(is_cpu))) {
    raise_error(PyExc_ValueError, "a tensor on {} cannot be used; move it to CUDA or the CPU",
                str_of(tensor.attr("device")));
  }
  if ((type.kind == Kind::complex && truth(tensor.attr(is_conj)())) ||
      truth(tensor.attr(is_neg)())) {
    raise_error(PyExc_ValueError,
                "the tensor is a lazy view; call resolve_conj() and resolve_neg() first");
  }
  const auto stride = truth(tensor.attr(is_contiguous)())
                          ? 1
                          : stride_of(tensor.attr("shape"), tensor.attr("stride")(), 1);
  return {nb::cast<uintptr_t>(tensor.attr(data_ptr)()),
          nb::cast<size_t>(tensor.attr(numel)()),
          stride,
          &type,
          on_gpu,
          Allocator::torch};
}

Span from_cupy(nb::handle array, bool /*writable*/) {
  static const nb::handle dtype = interned("dtype"), flags = interned("flags"),
                          c_contiguous = interned("c_contiguous"), data = interned("data"),
                          ptr = interned("ptr"), size = interned("size");
  const DType& type = dtype_of(array.attr(dtype));
  const auto stride = truth(array.attr(flags).attr(c_contiguous))
                          ? 1
                          : stride_of(array.attr("shape"), array.attr("strides"), type.width);
  return {nb::cast<uintptr_t>(array.attr(data).attr(ptr)),
          nb::cast<size_t>(array.attr(size)),
          stride,
          &type,
          true,
          Allocator::cupy};
}

Span from_cuda_interface(nb::handle interface, bool writable) {
  const nb::object data = interface["data"], shape = interface["shape"];
  if (writable && truth(data[1])) refuse_read_only();
  const DType& type = dtype_of_typestr(interface["typestr"]);
  const nb::object strides = interface.attr("get")("strides"),
                   stream = interface.attr("get")("stream");
  return {nb::cast<uintptr_t>(data[0]),
          count_of(nb::cast<Lengths>(shape)),
          strides.is_none() ? 1 : stride_of(shape, strides, type.width),
          &type,
          true,
          Allocator::unknown,
          stream.is_none() ? 0 : handle_of(stream)};
}

/// Through DLPack or the buffer protocol.
template <class... Traits>
std::optional<Span> describe(nb::handle object) {
  nb::ndarray<Traits...> array;
  if (!nb::try_cast(object, array, /*convert=*/false) || !array.is_valid()) return std::nullopt;
  const nb::dlpack::dtype theirs = array.dtype();
  const DType* const type = dtype_of_dlpack(theirs.code, theirs.bits * theirs.lanes);
  const int device = array.device_type();
  const bool on_gpu =
      device == nb::device::cuda::value || device == nb::device::cuda_managed::value;
  const bool on_host = device == nb::device::cpu::value || device == nb::device::cuda_host::value;
  if (type == nullptr || !(on_gpu || on_host)) {
    raise_error(PyExc_TypeError, "this {} has an unsupported dtype or device",
                str_of(object.type().attr("__name__")));
  }
  return Span{address_of(array.data()),
              array.size(),
              even_stride({array.shape_ptr(), array.ndim()}, array.stride_ptr()),
              type,
              on_gpu,
              Allocator::unknown,
              0,
              nb::ndarray<nb::ro>(std::move(array))};
}

Span from_protocols(nb::handle array, bool writable) {
  static const nb::handle cuda_interface = interned("__cuda_array_interface__");
  if (const nb::object interface = attribute(array, cuda_interface); !interface.is_none()) {
    return from_cuda_interface(interface, writable);
  }
  if (auto span = writable ? describe<>(array) : describe<nb::ro>(array)) return std::move(*span);
  if (writable && describe<nb::ro>(array)) refuse_read_only();
  raise_error(PyExc_TypeError,
              "{} is not an array of a supported dtype; pass something with DLPack, the CUDA array "
              "interface or the buffer protocol",
              str_of(array.type().attr("__name__")));
}

bool is_from(const char* library, const char* type, nb::handle array) {
  const nb::handle module = imported(nb::str(library));
  return module && nb::isinstance(array, module.attr(type));
}

using Reader = Span (*)(nb::handle array, bool writable);

/// PyTorch's and CuPy's DLPack exports take microseconds, and may synchronise streams.
Reader reader_for(nb::handle array) {
  if (array.is_none()) raise_error(PyExc_TypeError, "None is not an array; pass one");
  if (is_from("torch", "Tensor", array)) return from_torch;
  return is_from("cupy", "ndarray", array) ? from_cupy : from_protocols;
}

}  // namespace

size_t count_of(const Lengths& shape) {
  return std::reduce(shape.begin(), shape.end(), size_t{1}, std::multiplies<size_t>());
}

std::optional<int64_t> even_stride(std::span<const int64_t> shape, const int64_t* strides) {
  if (std::ranges::count(shape, 0) != 0) return 1;
  std::optional<int64_t> step;
  int64_t count = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (!step) step = strides[axis];
    if (strides[axis] != *step * count) return std::nullopt;
    count *= shape[axis];
  }
  return step.value_or(1);
}

Span span_of(nb::handle array, bool writable) {
  // By type, each of which it keeps alive. Guarded by the GIL, and never destroyed.
  static auto& readers = *new std::map<PyObject*, Reader>;
  if (const auto known = readers.find(array.type().ptr()); known != readers.end()) {
    return known->second(array, writable);
  }
  const Reader reader = reader_for(array);
  constexpr size_t kMaxTypes = 256;  // Some libraries make a type for each length, as ctypes does.
  if (readers.size() == kMaxTypes) {
    for (const auto& entry : std::exchange(readers, {})) Py_DECREF(entry.first);
  }
  if (readers.emplace(array.type().ptr(), reader).second) array.type().inc_ref();
  return reader(array, writable);
}

void require_contiguous(const Span& span, const char* name) {
  if (span.stride == 1) return;
  raise_error(PyExc_ValueError, "{} is not contiguous; pass a contiguous part, or a copy", name);
}

void require_alike(const Span& dest, const Span& source, size_t dest_parts, size_t source_parts) {
  if (dest.dtype != source.dtype) {
    raise_error(PyExc_TypeError, "dest is {} and source is {}; convert one", dest.dtype->name,
                source.dtype->name);
  }
  if (dest.count * source_parts == source.count * dest_parts) return;
  std::string need = "they must have as many";
  if (dest_parts != source_parts) {
    need = fmt::format("{} must have {} times as many as the other",
                       dest_parts > source_parts ? "dest" : "source",
                       std::max(dest_parts, source_parts));
  }
  raise_error(PyExc_ValueError, "dest has {} elements and source has {}; {}", dest.count,
              source.count, need);
}

}  // namespace oneside::python
