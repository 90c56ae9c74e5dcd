#include "gpu.hpp"

#if ONESIDE_WITH_CUDA
#include <future>
#include <thread>

#include "io/gpu.hpp"

namespace oneside::python::gpu {
namespace {

template <class Done>
void wait_until(Visit& visit, Done done) {
  for (Waiter waiter; !done();) {
    if (waiter.pause()) visit.while_waiting();
  }
}

}  // namespace

bool has_context() {
  CUcontext context = nullptr;
  return cuda().cuCtxGetCurrent(&context) == CUDA_SUCCESS && context != nullptr;
}

int count() {
  int gpus = 0;
  check_cuda(cuda().cuDeviceGetCount(&gpus), "count the GPUs");
  return gpus;
}

void select(int index) {
  CUdevice device = 0;
  CUcontext context = nullptr;  // Never released: PyTorch and CuPy use it after the job.
  check_cuda(cuda().cuDeviceGet(&device, index), "choose the GPU");
  check_cuda(cuda().cuDevicePrimaryCtxRetain(&context, device), "choose the GPU");
  check_cuda(cuda().cuCtxSetCurrent(context), "choose the GPU");
}

bool is_capturing(void* context, void* stream) {
  const ContextScope scope(static_cast<CUcontext>(context));
  CUstreamCaptureStatus status{};
  check_cuda(cuda().cuStreamIsCapturing(static_cast<CUstream>(stream), &status), "use the stream");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

Event record(void* context, void* stream) {
  const ContextScope scope(static_cast<CUcontext>(context));
  CUevent event = nullptr;
  check_cuda(cuda().cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "mark the stream");
  std::shared_ptr<CUevent_st> owner(event, cuda().cuEventDestroy);
  check_cuda(cuda().cuEventRecord(event, static_cast<CUstream>(stream)), "mark the stream");
  return owner;
}

bool has_passed(const Event& event) {
  const RelaxedCapture relaxed;
  return cuda().cuEventQuery(static_cast<CUevent>(event.get())) != CUDA_ERROR_NOT_READY;
}

void order(void* context, void* leader, void* follower) {
  const ContextScope scope(static_cast<CUcontext>(context));
  const Event event = record(context, leader);
  check_cuda(cuda().cuStreamWaitEvent(static_cast<CUstream>(follower),
                                      static_cast<CUevent>(event.get()), 0),
             "order two streams");
}

void finish_stream(Visit& visit, void* context, void* stream) {
  const ContextScope scope(static_cast<CUcontext>(context));
  wait_until(visit, [&] {
    const CUresult result = cuda().cuStreamQuery(static_cast<CUstream>(stream));
    if (result != CUDA_ERROR_NOT_READY) check_cuda(result, "finish the stream");
    return result == CUDA_SUCCESS;
  });
}

void finish_all(Visit& visit, void* context) {
  // A context cannot be polled, so a thread that may be left behind waits for it.
  std::packaged_task<void()> task([context] {
    cuda().cuCtxSetCurrent(static_cast<CUcontext>(context));
    cuda().cuCtxSynchronize();  // A context that is gone or broken has nothing left running.
  });
  const std::future<void> finished = task.get_future();
  std::thread(std::move(task)).detach();
  while (finished.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
    visit.while_waiting();
  }
}

}  // namespace oneside::python::gpu
#else
namespace oneside::python::gpu {
namespace {

[[noreturn]] void refuse() {
  fail(Errc::unsupported, "this build has no CUDA; install it again with nvcc on PATH");
}

}  // namespace

bool has_context() { refuse(); }
int count() { refuse(); }
void select(int) { refuse(); }
bool is_capturing(void*, void*) { refuse(); }
Event record(void*, void*) { refuse(); }
bool has_passed(const Event&) { refuse(); }
void order(void*, void*, void*) { refuse(); }
void finish_stream(Visit&, void*, void*) { refuse(); }
void finish_all(Visit&, void*) { refuse(); }

}  // namespace oneside::python::gpu
#endif
