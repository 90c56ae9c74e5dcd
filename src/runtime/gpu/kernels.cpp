#include "runtime/gpu/kernels.hpp"

extern "C" const char oneside_embedded_kernels[];

namespace oneside {
namespace {

constexpr int kHopper = 90;

bool runs_at_once(CUstream stream) {
  CUstreamCaptureStatus status{};
  return cuda().cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
         status == CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace

Kernels::Kernels() {
  CUmodule loaded = nullptr;
  check_cuda(cuda().cuModuleLoadData(&loaded, oneside_embedded_kernels),
             "load Oneside's kernels (rebuild it on this machine)");
  module_ = own(loaded, cuda().cuModuleUnload);
  const auto find = [=](const char* name) {
    CUfunction kernel = nullptr;
    check_cuda(cuda().cuModuleGetFunction(&kernel, loaded, name), "load one of Oneside's kernels");
    // Not the card's version: code for an older one may have been translated for it.
    int version = 0;
    check_cuda(cuda().cuFuncGetAttribute(&version, CU_FUNC_ATTRIBUTE_PTX_VERSION, kernel),
               "look into one of Oneside's kernels");
    return Kernel{kernel, version >= kHopper};
  };
  atomic = find("oneside_atomic");
  put_signal = find("oneside_put_signal");
  quiet = find("oneside_quiet");
  take_offer = find("oneside_take_offer");
  strided = find("oneside_strided");
  wait = find("oneside_wait");
  meet = find("oneside_meet");
  await_members = find("oneside_await_members");
  move = find("oneside_move");
  settle = find("oneside_settle");
  post = find("oneside_post");
  post_strided = find("oneside_post_strided");
#define ONESIDE_FIND(name, T, op) \
  reduce_[{Element::name, Operator::op}] = find("oneside_reduce_" #name "_" #op);
  ONESIDE_REDUCTIONS(ONESIDE_FIND)
#undef ONESIDE_FIND
}

void launch_with(Kernel kernel, unsigned blocks, unsigned threads, CUstream stream,
                 void* argument) {
  // A kernel that waits by itself spares the stream its own wait between two kernels, which PEs on
  // one GPU queue up for. A graph gets plain edges, since not all that read graphs know this kind.
  CUlaunchAttribute early{};
  early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early.value.programmaticStreamSerializationAllowed = 1;
  const unsigned attributes = kernel.awaits_predecessor && runs_at_once(stream) ? 1 : 0;
  const CUlaunchConfig config{blocks, 1, 1, threads, 1, 1, 0, stream, &early, attributes};
  check_cuda(cuda().cuLaunchKernelEx(&config, kernel.function, &argument, nullptr),
             "launch a kernel");
}

}  // namespace oneside
