#include "streams.hpp"

namespace oneside::python {
namespace {

/// None if it has none.
nb::object unchecked_handle_of(nb::handle stream) {
  static const nb::handle torch_name = interned("cuda_stream"), cupy_name = interned("ptr"),
                          protocol = interned("__cuda_stream__"), bindings = interned("getPtr");
  if (PyLong_CheckExact(stream.ptr())) return nb::borrow(stream);
  for (const nb::handle name : {torch_name, cupy_name}) {
    if (nb::object handle = attribute(stream, name); !handle.is_none()) return handle;
  }
  if (const nb::object method = attribute(stream, protocol); !method.is_none()) return method()[1];
  if (!attribute(stream, bindings).is_none()) return nb::int_(stream);
  const nb::object number = as_integer(stream);
  return number ? number : nb::none();
}

}  // namespace

intptr_t handle_of(nb::handle stream) {
  if (const nb::object handle = unchecked_handle_of(stream); PyLong_CheckExact(handle.ptr())) {
    if (const auto number = up_to(INTPTR_MAX, handle)) return *number;
  }
  raise_error(PyExc_TypeError,
              "{} is not a valid CUDA stream; pass PyTorch's, CuPy's or a CUstream",
              repr_of(stream));
}

intptr_t CurrentStream::operator()() {
  const intptr_t handle = of_torch();
  return handle != 0 ? handle : of_cupy();
}

intptr_t CurrentStream::of_torch() {
  if (!torch_getter_) find_torch_getter();
  return torch_getter_ ? handle_of(torch_getter_(gpu_)) : 0;
}

intptr_t CurrentStream::of_cupy() {
  static const nb::handle cupy_name = interned("cupy"), ptr = interned("ptr");
  if (!cupy_getter_) {
    const nb::handle cupy = imported(cupy_name);
    if (!cupy) return 0;
    cupy_getter_ = cupy.attr("cuda").attr("get_current_stream");
  }
  return nb::cast<intptr_t>(cupy_getter_(gpu_).attr(ptr));
}

void CurrentStream::find_torch_getter() {
  static const nb::handle torch_name = interned("torch"), cuda = interned("cuda"),
                          is_initialized = interned("is_initialized");
  const nb::object torch = nb::borrow(imported(torch_name));
  if (!torch || !truth(torch.attr(cuda).attr(is_initialized)())) return;
  // The public way takes microseconds.
  const nb::object raw = attribute(torch.attr("_C"), nb::str("_cuda_getCurrentRawStream"));
  torch_getter_ = raw.is_none() ? torch.attr(cuda).attr("current_stream") : raw;
}

}  // namespace oneside::python
