// The calls that give a program's kernels their job, and that prepare to launch them.

#include <nvshmem.h>

#include "api/nvshmem/calls.hpp"
#include "platform/log.hpp"
#include "runtime/check/kernel_checks.hpp"
#include "runtime/module_registry.hpp"

#if ONESIDE_WITH_CUDA
#include "runtime/gpu/gpu_engine.hpp"
#endif

namespace oneside::nvshmem {
namespace {

/// `Handle` is CUmodule or CUlibrary.
template <class Handle>
int set_up_module(const char* call, [[maybe_unused]] Handle handle, bool joining) {
  // Finalize has left nothing to undo.
  if (!joining && session.job() == nullptr) return NVSHMEMX_SUCCESS;
  return status_of(call, [&](Job& job) {
    job.bind();
    if (job.gpu() == nullptr) fail(Errc::unsupported, "this job has no GPU; run it without --cpu");
#if ONESIDE_WITH_CUDA
    job.gpu()->set_up_module(handle, joining);
#endif
  });
}

}  // namespace

extern "C" {

int nvshmemx_cumodule_init(CUmodule module) { return set_up_module(__func__, module, true); }
int nvshmemx_cumodule_finalize(CUmodule module) { return set_up_module(__func__, module, false); }
int nvshmemx_culibrary_init(CUlibrary library) { return set_up_module(__func__, library, true); }
int nvshmemx_culibrary_finalize(CUlibrary library) {
  return set_up_module(__func__, library, false);
}

void oneside_register_module(int abi, void* (*find_state)(), int checked) {
  if (checked == 0) note_unchecked_code();
  try {
    require_device_abi(abi);
    module_registry().enrol(find_state);
  } catch (const std::exception& error) {
    abort_on_error(session.job(), "loading CUDA code", error);
  }
}

void oneside_deregister_module(void* (*find_state)()) { module_registry().withdraw(find_state); }

int oneside_prepare_launch(const char* call) {
  return session.run(call, [](Job& job) {
    job.bind();
#if ONESIDE_WITH_CUDA
    if (job.gpu() != nullptr) return job.gpu()->device().sm_count();
#endif
    return 0;
  });
}

int oneside_sure_blocks(const char* call, int fitting, int wanted) {
  return session.run(call, [&]([[maybe_unused]] Job& job) {
    int sure = fitting;
#if ONESIDE_WITH_CUDA
    if (job.gpu() != nullptr) sure = job.gpu()->device().sure_blocks(fitting);
#endif
    static std::atomic_flag said;
    if (wanted > sure && !said.test_and_set()) {
      say(fmt::format(
          "PE {}: {}: only {} of these {} blocks are sure to run beside the other PEs on this GPU; "
          "if the job hangs, launch what nvshmemx_collective_launch_query_gridsize gives",
          job.my_pe(), call, sure, wanted));
    }
    return sure;
  });
}

int oneside_launch_failed(const char* call, const char* reason) {
  say(fmt::format("PE {}: {}: {}", my_pe({call}), call, reason));
  return NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED;
}

}  // extern "C"
}  // namespace oneside::nvshmem
