// A team's collectives, on memory and on files.

#include <nvshmem.h>
#include <nvshmemx.h>

#include <cerrno>

#include "collective_guard.hpp"
#include "team.hpp"

namespace oneside::python {
namespace {

constexpr Choice<Operator> kOperators[] = {{"sum", Operator::sum},     {"prod", Operator::prod},
                                           {"min", Operator::min},     {"max", Operator::max},
                                           {"and", Operator::bit_and}, {"or", Operator::bit_or},
                                           {"xor", Operator::bit_xor}};

bool reduces(const DType& dtype, Operator op) {
  if (!dtype.element) return false;
  if (op == Operator::sum || op == Operator::prod) return dtype.kind != Kind::boolean;
  if (op == Operator::min || op == Operator::max) return dtype.kind != Kind::complex;
  return dtype.is_integer() || dtype.kind == Kind::boolean;
}

Reduction reduction_of(const DType& dtype, nb::handle op) {
  const Operator chosen = choose("op", kOperators, op);
  if (reduces(dtype, chosen)) return {*dtype.element, chosen};
  std::string others;
  for (const auto& [word, other] : kOperators) {
    if (reduces(dtype, other)) others += fmt::format(", {}", word);
  }
  raise_error(PyExc_TypeError, "{} has no {}; it has {}", dtype.name, repr_of(op),
              others.empty() ? "no reduction" : others.substr(2));
}

struct CollectiveArgs {
  const char* name;
  CollectiveKind kind;
  Span dest;
  Span source;
  nb::handle local{};  ///< The array of `source`, if that need not be symmetric.
  size_t dest_blocks = 1;
  size_t source_blocks = 1;
  std::optional<size_t> in_place{};  ///< The block of `dest` that `source` may be, if there is one.
  int root = 0;
  Reduction reduction{};
};

/// Checks the arrays against each other, and gives the bytes in a block.
size_t block_bytes(const CollectiveArgs& args) {
  require_alike(args.dest, args.source, args.dest_blocks, args.source_blocks);
  if (args.dest.count % args.dest_blocks != 0) {
    raise_error(PyExc_ValueError, "{} elements do not divide among {} members", args.dest.count,
                args.dest_blocks);
  }
  require_contiguous(args.dest, "dest");
  require_contiguous(args.source, "source");
  const size_t block = args.dest.bytes() / args.dest_blocks;
  const uintptr_t to = args.dest.address, from = args.source.address;
  const bool overlap = from < to + args.dest.bytes() && to < from + args.source.bytes();
  if (overlap && !(args.in_place && from == to + *args.in_place * block)) {
    raise_error(PyExc_ValueError, "dest and source overlap; use two arrays");
  }
  return block;
}

void run(const Team& team, const CollectiveArgs& args, nb::handle stream) {
  if (!team.exists) team.require_usable();
  const size_t block = block_bytes(args);
  const intptr_t handle = team.job.stream(stream);
  team.job.follow(args.dest, handle);
  team.job.follow(args.source, handle);
  const bool from_host = args.dest.on_gpu && !args.source.on_gpu;
  if (from_host) team.job.finish(handle, "a collective from host memory");
  CollectiveGuard{team.handle}([&] {
    library().collective(call_on(handle, args.name), team.handle,
                         {args.kind, pointer(args.dest.address), pointer(args.source.address),
                          block, args.root, args.reduction},
                         1);
  });
  if (args.local) team.job.keep_until_passed(args.local, args.source, handle);
  // The program may change it on return.
  if (from_host) team.job.finish(handle, "a collective from host memory");
}

void barrier(const Team& team, intptr_t handle) {
  CollectiveGuard{team.handle}([&] {
    library().collective(call_on(handle, "Team.barrier"), team.handle, {CollectiveKind::barrier},
                         1);
  });
}

void allreduce(const Team& team, nb::handle dest, nb::handle source, nb::handle op,
               nb::handle stream) {
  const Span to = team.job.symmetric(dest, "dest");
  run(team,
      {.name = "Team.allreduce",
       .kind = CollectiveKind::allreduce,
       .dest = to,
       .source = source.is_none() ? to : team.job.symmetric(source, "source"),
       .in_place = 0,
       .reduction = reduction_of(*to.dtype, op)},
      stream);
}

void reducescatter(const Team& team, nb::handle dest, nb::handle source, nb::handle op,
                   nb::handle stream) {
  const Span to = team.job.symmetric(dest, "dest");
  run(team,
      {.name = "Team.reducescatter",
       .kind = CollectiveKind::reducescatter,
       .dest = to,
       .source = team.job.symmetric(source, "source"),
       .source_blocks = static_cast<size_t>(team.size),
       .reduction = reduction_of(*to.dtype, op)},
      stream);
}

void broadcast(const Team& team, nb::handle dest, nb::handle source, nb::handle root,
               nb::handle stream) {
  const int root_rank = team.member("root", root);
  const Span to = team.job.symmetric(dest, "dest");
  const bool in_place = source.is_none() || root_rank != team.rank;
  run(team,
      {.name = "Team.broadcast",
       .kind = CollectiveKind::broadcast,
       .dest = to,
       .source = in_place ? to : team.job.local(source, "source", false),
       .local = in_place ? nb::handle() : source,
       .in_place = 0,
       .root = root_rank},
      stream);
}

void allgather(const Team& team, nb::handle dest, nb::handle source, nb::handle stream) {
  run(team,
      {.name = "Team.allgather",
       .kind = CollectiveKind::fcollect,
       .dest = team.job.symmetric(dest, "dest"),
       .source = team.job.local(source, "source", false),
       .local = source,
       .dest_blocks = static_cast<size_t>(team.size),
       .in_place = team.rank},
      stream);
}

void alltoall(const Team& team, nb::handle dest, nb::handle source, nb::handle stream) {
  run(team,
      {.name = "Team.alltoall",
       .kind = CollectiveKind::alltoall,
       .dest = team.job.symmetric(dest, "dest"),
       .source = team.job.local(source, "source", false),
       .local = source,
       .dest_blocks = static_cast<size_t>(team.size),
       .source_blocks = static_cast<size_t>(team.size)},
      stream);
}

/// A team's collectives on PyTorch's tensors, which need not be symmetric; see staged_collective().
/// They run on its current stream. The caller has checked that the tensors are contiguous, on the
/// heap's device, and of sizes that fit, and gives their addresses and the bytes of a block.
class StagedCollectives {
 public:
  StagedCollectives(const Team& team, uintptr_t staging, size_t bytes)
      : team_(team), staging_(pointer<char>(staging), bytes) {}

  void reduce(bool scatters, uintptr_t dest, uintptr_t source, size_t bytes, nb::handle dtype,
              nb::handle op, nb::handle stream) const {
    run(scatters ? "Team.reducescatter" : "Team.allreduce",
        {scatters ? CollectiveKind::reducescatter : CollectiveKind::allreduce, pointer(dest),
         pointer(source), bytes, 0, reduction_of(dtype_of(dtype), op)},
        stream);
  }
  void gather(bool scatters, uintptr_t dest, uintptr_t source, size_t bytes) const {
    run(scatters ? "Team.alltoall" : "Team.allgather",
        {scatters ? CollectiveKind::alltoall : CollectiveKind::fcollect, pointer(dest),
         pointer(source), bytes});
  }
  void broadcast(uintptr_t data, size_t bytes, int root) const {
    run("Team.broadcast", {CollectiveKind::broadcast, pointer(data), pointer(data), bytes, root});
  }

 private:
  void run(const char* name, const oneside::Job::Request& request,
           nb::handle stream = nb::none()) const {
    team_.require_usable();
    const Call call =
        call_on(stream.is_none() ? team_.job.torch_stream() : handle_of(stream), name);
    CollectiveGuard{team_.handle}(
        [&] { library().staged_collective(call, team_.handle, request, staging_); });
  }

  const Team& team_;
  std::span<char> staging_;
};

/// Waits for the stream, and gives the count of bytes that `call` returns, or minus its errno.
template <class FileCall>
ssize_t on_file(const Team& team, const Span& span, const char* name, nb::handle stream,
                FileCall call) {
  team.require_usable();
  require_contiguous(span, name);
  const intptr_t handle = team.job.stream(stream);
  team.job.follow(span, handle);
  team.job.finish(handle, "a load or a save");
  return CollectiveGuard{team.handle}([&] {
    const ssize_t bytes = call(pointer(span.address), span.bytes());
    return bytes < 0 ? -errno : bytes;
  });
}

ssize_t load(const Team& team, nb::handle dest, const nb::bytes& path, off_t offset,
             nb::handle stream) {
  return on_file(team, team.job.symmetric(dest, "dest"), "dest", stream,
                 [&, name = path.c_str()](void* data, size_t bytes) {
                   return nvshmemx_file_load(team.handle, data, bytes, name, offset);
                 });
}

ssize_t save(const Team& team, nb::handle source, const nb::bytes& path, nb::handle stream) {
  return on_file(team, team.job.local(source, "source", false), "source", stream,
                 [&, name = path.c_str()](void* data, size_t bytes) {
                   return nvshmemx_file_save(team.handle, data, bytes, name);
                 });
}

}  // namespace

void bind_collectives(nb::module_& module) {
  module.def("barrier", barrier);
  define(module, "allreduce", allreduce);
  define(module, "reducescatter", reducescatter);
  define(module, "broadcast", broadcast);
  define(module, "allgather", allgather);
  define(module, "alltoall", alltoall);
  define(module, "load", load);
  define(module, "save", save);
  nb::class_<StagedCollectives>(module, "StagedCollectives")
      .def(nb::init<const Team&, uintptr_t, size_t>(), nb::keep_alive<1, 2>())
      .def("reduce", &StagedCollectives::reduce, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg() = nb::none())
      .def("gather", &StagedCollectives::gather)
      .def("broadcast", &StagedCollectives::broadcast);
}

}  // namespace oneside::python
