// Starting and ending a job, and setting up its GPU.

#include <nanobind/stl/optional.h>
#include <nvshmem.h>

#include <cstdlib>
#include <cstring>

#include "collective_guard.hpp"
#include "gpu.hpp"
#include "memory.hpp"

namespace oneside::python {
namespace {

void start(uintptr_t communicator, const nb::bytes& id_bytes, int rank, int size) {
  nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
  nvshmemx_uniqueid_t id{};
  unsigned flags = 0;
  if (communicator != 0) {
    flags = NVSHMEMX_INIT_WITH_MPI_COMM;
    nvshmemx_set_attr_mpi_comm_args(pointer(communicator), &attributes);
  } else if (size != 0) {
    if (id_bytes.size() != sizeof id) {
      fail(Errc::invalid_argument, "a unique id has {} bytes, not {}; get one from unique_id()",
           sizeof id, id_bytes.size());
    }
    std::memcpy(&id, id_bytes.data(), sizeof id);
    flags = NVSHMEMX_INIT_WITH_UNIQUEID;
    nvshmemx_set_attr_uniqueid_args(rank, size, &id, &attributes);
  }
  CollectiveGuard::forget_teams();
  GilReleasedCall{}([&] { nvshmemx_init_attr(flags, &attributes); });
}

/// Runs after Python has ended. Python's own exit handlers cannot learn the status, and a PE that
/// fails must not wait for the others.
void finalize_on_success(int status, void* /*unused*/) {
  if (status % 256 != 0 || !Heap::any_is_open()) return;
  if (GilReleasedCall::interrupt_all() && CollectiveGuard::is_free(NVSHMEM_TEAM_WORLD))
    nvshmem_finalize();
}

}  // namespace

void bind_lifecycle(nb::module_& module) {
  module.def("wants_host_memory", [] { return Settings::from_environment().cpu; });
  module.def("checks_are_on", [] { return Settings::from_environment().check; });
  module.def("unique_id", [] {
    nvshmemx_uniqueid_t id{};
    nvshmemx_get_uniqueid(&id);
    return nb::bytes(&id, sizeof id);
  });
  module.def("start", start);
  module.def("require_in_step", [] { const CollectiveGuard guard(NVSHMEM_TEAM_WORLD); });
  module.def("calls_in_flight", GilReleasedCall::in_flight);
  module.def("finalize", [] { CollectiveGuard{NVSHMEM_TEAM_WORLD}(nvshmem_finalize); });
  module.def("finalize_at_exit", [] { ::on_exit(finalize_on_success, nullptr); });
  module.def("global_exit", nvshmem_global_exit);
}

void bind_gpu(nb::module_& module) {
  module.def("has_context", gpu::has_context);
  module.def("gpu_count", gpu::count);
  module.def("select_gpu", gpu::select);
  module.def("order_streams", [](uintptr_t context, uintptr_t leader, uintptr_t follower) {
    gpu::order(pointer(context), pointer(leader), pointer(follower));
  });
  module.def(
      "finish_gpu",
      [](uintptr_t context, Timeout timeout) {
        GilReleasedCall call(timeout);
        call([&] { gpu::finish_all(call, pointer(context)); });
      },
      nb::arg(), nb::arg().none());
  module.def("set_up_module", [](uintptr_t handle, bool is_library, bool joining) {
    GilReleasedCall{}([&] {
      if (is_library) {
        return (joining ? nvshmemx_culibrary_init
                        : nvshmemx_culibrary_finalize)(pointer<CUlib_st>(handle));
      }
      return (joining ? nvshmemx_cumodule_init
                      : nvshmemx_cumodule_finalize)(pointer<CUmod_st>(handle));
    });
  });
}

}  // namespace oneside::python
