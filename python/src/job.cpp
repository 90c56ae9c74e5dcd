#include "job.hpp"

#include <nvshmem.h>
#include <nvshmemx.h>

#include "gpu.hpp"

namespace oneside::python {
namespace {

/// Null unless `array` is an Array.
const ArrayView* view_of(nb::handle array) {
  static auto* const type = reinterpret_cast<PyTypeObject*>(nb::type<ArrayView>().ptr());
  if (!PyObject_TypeCheck(array.ptr(), type) || !nb::inst_ready(array)) return nullptr;
  const ArrayView* const view = nb::inst_ptr<ArrayView>(array);
  view->require_live();
  return view;
}

}  // namespace

Job::Job(const Heap& heap)
    : heap_(heap), rank_(nvshmem_my_pe()), size_(nvshmem_n_pes()), current_stream_(heap.gpu()) {}

Job::~Job() {
  if (keep_alive_->empty()) delete keep_alive_;
}

int Job::pe(nb::handle number) const {
  if (const auto pe = up_to(size_ - 1, integer("pe", number))) return static_cast<int>(*pe);
  raise_error(PyExc_ValueError, "there is no PE {}; this job has PEs 0 to {}", str_of(number),
              size_ - 1);
}

Span Job::local(nb::handle array, const char* name, bool writable) const {
  if (const ArrayView* const view = view_of(array)) return view->span;
  Span span = span_of(array, writable);
  if (span.on_gpu && heap_.context() == nullptr) {
    raise_error(PyExc_ValueError, "{} is in GPU memory, but this job's heap is in host memory",
                name);
  }
  return span;
}

Span Job::symmetric(nb::handle array, const char* name) const {
  if (const ArrayView* const view = view_of(array)) {
    if (view->pe == rank_) return view->span;
    raise_error(PyExc_ValueError, "{} is a view of PE {}'s copy; pass this PE's own", name,
                view->pe);
  }
  Span span = span_of(array, false);
  const Block* const block = heap_.block_at(span.address);
  if (block != nullptr && block->live) return span;
  require_open();
  if (block != nullptr) {
    raise_error(PyExc_ValueError, "{} is a view of an array that has been freed", name);
  }
  // C code in this process may have allocated it. An empty tensor has no address.
  if (span.count != 0 && peer_address(span.address, rank_) == 0) {
    raise_error(
        PyExc_ValueError,
        "{} is not symmetric; pass an array from world.zeros or world.empty, or a view of this "
        "PE's copy of one",
        name);
  }
  return span;
}

Span Job::word(nb::handle array, const char* name) const {
  Span span = symmetric(array, name);
  if (span.count == 1) return span;
  raise_error(PyExc_ValueError, "{} has {} elements; pick one, as in array[0]", name, span.count);
}

intptr_t Job::stream(nb::handle stream) {
  const bool on_gpu = heap_.context() != nullptr;
  if (stream.is_none()) return on_gpu ? current_stream_() : kHost;
  const intptr_t handle = handle_of(stream);
  return on_gpu ? handle : kHost;
}

bool Job::is_capturing(intptr_t handle) const {
  return handle != kHost && gpu::is_capturing(heap_.context(), pointer(handle));
}

void Job::refuse_capture(intptr_t handle, const char* what) const {
  if (!is_capturing(handle)) return;
  fail(Errc::unsupported, "{} cannot be captured in a CUDA graph; do it outside the capture", what);
}

void Job::finish(intptr_t handle, const char* what, Timeout timeout) const {
  if (handle == kHost) return;
  refuse_capture(handle, what);
  GilReleasedCall call(timeout);
  call([&] { gpu::finish_stream(call, heap_.context(), pointer(handle)); });
  keep_alive_->release_passed();
}

void Job::follow(const Span& span, intptr_t handle) const {
  constexpr intptr_t kLegacy = 1;
  if (span.producer == 0 || handle == kHost || span.producer == std::max(handle, kLegacy)) return;
  // A graph can depend on nothing outside it.
  if (is_capturing(handle) || is_capturing(span.producer)) return;
  gpu::order(heap_.context(), pointer(span.producer), pointer(handle));
}

void Job::limit_kept_arrays(intptr_t handle) {
  if (keep_alive_->are_too_many() && !is_capturing(handle) && !is_capturing(stream(nb::none()))) {
    quiet(kHost);
  }
}

void Job::keep_until_quiet(nb::handle array, const Span& span) {
  keep_alive_->keep_until_quiet(array, span, is_in_heap(span) ? 0 : span.bytes());
}

void Job::keep_until_passed(nb::handle array, const Span& span, intptr_t handle) {
  // The heap reuses nothing until the GPU is idle, and these two reuse memory in stream order.
  if (handle == kHost || is_in_heap(span)) return;
  if (span.on_gpu && span.allocator == Allocator::torch && handle == current_stream_.of_torch())
    return;
  if (span.allocator == Allocator::cupy && handle == current_stream_.of_cupy()) return;
  if (is_capturing(handle)) return;
  keep_alive_->release_passed();
  keep_alive_->keep_until_passed(array, span, heap_.context(), pointer(handle));
}

void Job::quiet(intptr_t handle) const {
  require_open();
  if (handle != kHost) {
    GilReleasedCall{}([&] { nvshmemx_quiet_on_stream(pointer<CUstream_st>(handle)); });
    if (is_capturing(handle)) return;
    keep_alive_->release_passed();
  }
  const uint64_t mark = keep_alive_->mark();
  GilReleasedCall{}(nvshmem_quiet);
  keep_alive_->release_up_to(mark);
}

void bind_job(nb::module_& module) {
  nb::class_<Job>(module, "Job")
      .def(nb::init<const Heap&>())
      .def_prop_ro("rank", &Job::rank)
      .def_prop_ro("size", &Job::size)
      .def("require_open", &Job::require_open)
      .def("pe", &Job::pe, nb::arg().none())
      .def("stream", &Job::stream, nb::arg().none())
      .def("is_capturing", &Job::is_capturing)
      .def("refuse_capture", &Job::refuse_capture)
      .def("quiet", &Job::quiet)
      .def_prop_ro("needs_quiet", [](const Job& job) { return job.keep_alive().await_quiet(); })
      .def("release_arrays", [](const Job& job) { job.keep_alive().release_all(); })
      .def(
          "finish",
          [](const Job& job, intptr_t handle, const char* what, nb::handle timeout) {
            job.finish(handle, what, timeout_of(timeout));
          },
          nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace oneside::python
