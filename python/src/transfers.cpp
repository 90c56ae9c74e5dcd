// Puts, gets and signals.

#include <nvshmem.h>
#include <nvshmemx.h>

#include "job.hpp"

namespace oneside::python {
namespace {

Mode mode_of(nb::handle blocking) { return truth(blocking) ? Mode::blocking : Mode::nbi; }

/// Runs `body(call)` in the library, and keeps `array`, the local side, alive for long enough.
template <class Body>
void submit(Job& job, const char* name, nb::handle array, const Span& local, const Span& remote,
            Mode mode, nb::handle stream, Body body) {
  intptr_t handle = job.stream(stream);
  job.follow(local, handle);
  job.follow(remote, handle);
  // Nothing orders the program's use of host memory with a stream, so such a call waits.
  if (!local.on_gpu) job.finish(std::exchange(handle, kHost), "a transfer to or from host memory");
  const bool nonblocking = mode == Mode::nbi;
  if (nonblocking) job.limit_kept_arrays(handle);
  try {
    GilReleasedCall{}([&] { body(call_on(handle, name)); });
  } catch (const nb::python_error&) {
    // A wait for room was interrupted, perhaps after the transfer had begun.
    if (nonblocking) job.keep_until_quiet(array, local);
    throw;
  }
  if (nonblocking) job.keep_until_quiet(array, local);
  job.keep_until_passed(array, local, handle);
}

template <bool IsPut>
void transfer(Job& job, nb::handle dest, nb::handle source, nb::handle pe, nb::handle blocking,
              nb::handle stream) {
  const Span to = IsPut ? job.symmetric(dest, "dest") : job.local(dest, "dest", true);
  const Span from = IsPut ? job.local(source, "source", false) : job.symmetric(source, "source");
  const int peer = job.pe(pe);
  require_alike(to, from);
  const bool spaced = to.stride.value_or(0) != 0;
  if (!spaced || !from.stride) {
    raise_error(PyExc_ValueError,
                "the elements of {} are not evenly spaced; transfer it row by row",
                spaced ? "source" : "dest");
  }
  const Strided all{pointer(to.address), pointer(from.address), *to.stride, *from.stride, to.count,
                    to.dtype->width};
  const Mode mode = mode_of(blocking);
  const auto body = [&](const Call& call) {
    if (all.to_stride == 1 && all.from_stride == 1) {
      (IsPut ? library().put : library().get)(call, all.to, all.from, all.count, all.width, peer,
                                              mode);
    } else {
      (IsPut ? library().put_strided : library().get_strided)(call, all, peer);
    }
  };
  if constexpr (IsPut) {
    submit(job, "World.put", source, from, to, mode, stream, body);
  } else {
    submit(job, "World.get", dest, to, from, mode, stream, body);
  }
}

struct Update {
  uint64_t* word;
  uint64_t value;
  int op;
};

Update update_of(const Job& job, nb::handle signal, nb::handle value, nb::handle op) {
  static constexpr Choice<int> kOps[] = {{"set", NVSHMEM_SIGNAL_SET}, {"add", NVSHMEM_SIGNAL_ADD}};
  const Span word = job.word(signal, "signal");
  if (word.dtype->width != 8 || !word.dtype->is_integer()) {
    raise_error(PyExc_TypeError, "a signal is a uint64 or an int64, not {}", word.dtype->name);
  }
  return {pointer<uint64_t>(word.address), to_bits(*word.dtype, value), choose("op", kOps, op)};
}

void put_signal(Job& job, nb::handle dest, nb::handle source, nb::handle signal, nb::handle value,
                nb::handle pe, nb::handle op, nb::handle blocking, nb::handle stream) {
  const Span to = job.symmetric(dest, "dest");
  const Span from = job.local(source, "source", false);
  require_alike(to, from);
  require_contiguous(to, "dest");
  require_contiguous(from, "source");
  const Update update = update_of(job, signal, value, op);
  const int peer = job.pe(pe);
  const Mode mode = mode_of(blocking);
  submit(job, "World.put_signal", source, from, to, mode, stream, [&](const Call& call) {
    library().put_signal(call, pointer(to.address), pointer(from.address), from.bytes(), 1,
                         update.word, update.value, update.op, peer, mode);
  });
}

void send_signal(Job& job, nb::handle signal, nb::handle value, nb::handle pe, nb::handle op,
                 nb::handle stream) {
  const Update update = update_of(job, signal, value, op);
  const int peer = job.pe(pe);
  const Call call = call_on(job.stream(stream), "World.signal");
  GilReleasedCall{}([&] { library().signal_op(call, update.word, update.value, update.op, peer); });
}

void fence(intptr_t handle) {
  GilReleasedCall{}([&] {
    handle == kHost ? nvshmem_fence() : nvshmemx_quiet_on_stream(pointer<CUstream_st>(handle));
  });
}

}  // namespace

void bind_transfers(nb::module_& module) {
  define(module, "put", transfer<true>);
  define(module, "get", transfer<false>);
  define(module, "put_signal", put_signal);
  define(module, "signal", send_signal);
  module.def("fence", fence);
}

}  // namespace oneside::python
