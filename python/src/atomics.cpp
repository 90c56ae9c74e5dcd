// Single elements, read and changed in one step.

#include "job.hpp"

namespace oneside::python {
namespace {

void require_supported(const DType& dtype, AtomicOp op) {
  if (op == AtomicOp::fetch || op == AtomicOp::set) {
    if (dtype.width <= 8) return;
    raise_error(PyExc_TypeError, "{} is too wide for an atomic; use put or get", dtype.name);
  }
  const bool swaps_real = op == AtomicOp::swap && dtype.kind == Kind::real;
  if (dtype.width >= 4 && (dtype.is_integer() || swaps_real)) return;
  raise_error(PyExc_TypeError, "this atomic is not for {}; use an integer of 32 or 64 bits",
              dtype.name);
}

/// Returns the old value if it `fetches`, else None.
nb::object run(Job& job, AtomicOp op, bool fetches, nb::handle word, nb::handle value,
               nb::handle expected, nb::handle pe, nb::handle stream) {
  const Span span = job.word(word, "word");
  const DType& dtype = *span.dtype;
  require_supported(dtype, op);
  const Atomic operation{op, dtype.width, op == AtomicOp::fetch ? 0 : to_bits(dtype, value),
                         op == AtomicOp::compare_swap ? to_bits(dtype, expected) : 0};
  const int peer = job.pe(pe);
  const intptr_t handle = job.stream(stream);
  if (fetches) job.finish(handle, "an atomic that returns a value");
  const Call call = call_on(fetches ? kHost : handle, "World.atomic");
  const uint64_t old = GilReleasedCall{}(
      [&] { return library().atomic(call, operation, pointer(span.address), peer, fetches); });
  return fetches ? from_bits(dtype, old) : nb::none();
}

nb::object atomic(Job& job, nb::handle op, nb::handle word, nb::handle value, nb::handle expected,
                  nb::handle pe, nb::handle stream) {
  static constexpr Choice<AtomicOp> kOps[] = {{"fetch", AtomicOp::fetch},
                                              {"set", AtomicOp::set},
                                              {"swap", AtomicOp::swap},
                                              {"compare_swap", AtomicOp::compare_swap}};
  const AtomicOp chosen = choose("op", kOps, op);
  return run(job, chosen, chosen != AtomicOp::set, word, value, expected, pe, stream);
}

nb::object atomic_update(Job& job, nb::handle op, bool fetches, nb::handle word, nb::handle value,
                         nb::handle pe, nb::handle stream) {
  static constexpr Choice<AtomicOp> kOps[] = {{"add", AtomicOp::add},
                                              {"and", AtomicOp::bit_and},
                                              {"or", AtomicOp::bit_or},
                                              {"xor", AtomicOp::bit_xor}};
  return run(job, choose("op", kOps, op), fetches, word, value, {}, pe, stream);
}

}  // namespace

void bind_atomics(nb::module_& module) {
  define(module, "atomic", atomic);
  define(module, "atomic_update", atomic_update);
}

}  // namespace oneside::python
