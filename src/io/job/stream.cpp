#include "io/job/stream.hpp"

#include "io/engine.hpp"

#if ONESIDE_WITH_CUDA
#include <algorithm>
#include <map>

#include "io/gpu.hpp"
#include "io/job/stream_io.hpp"
#include "io/per_process.hpp"

extern "C" const char oneside_file_kernels[];
#endif

namespace oneside::io {
namespace {

void perform_now(const StreamCall& call) {
  IoResult outcome;
  outcome.failure = failure_of([&] { outcome.bytes = perform(call.request()); });
  call.done(std::move(outcome));
}

}  // namespace

#if ONESIDE_WITH_CUDA

namespace {

constexpr std::string_view kAction = "put a file transfer on the stream";

struct Streams {
  StreamIoPool pool;
  /// Keeps calls in the same order in the hardware's queues as in the pool.
  std::mutex enqueuing;
  std::map<unsigned long long, CUfunction> kernels;  ///< By context.
};

/// Null for a default stream of a thread that has no context.
CUcontext context_of(CUstream stream) {
  if (!cuda_is_in_use()) return nullptr;
  CUcontext context = nullptr;
  if (stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) {
    require_cuda(cuda().cuCtxGetCurrent(&context), kAction);
  } else {
    require_cuda(cuda().cuStreamGetCtx(stream, &context), kAction);
  }
  return context;
}

/// Returns where kernels find it.
char* pin_for_kernels(const BounceMemory& memory) {
  require_cuda(pin(memory.whole()), "pin buffers for file transfers");
  return address_for_kernels(memory.whole().begin);
}

CUfunction kernel_of_context(Streams& streams) {
  CUfunction& kernel = streams.kernels[Context::current().id()];
  if (kernel != nullptr) return kernel;
  CUmodule module = nullptr;  // It goes with its context.
  constexpr std::string_view action = "load Oneside's kernel for files";
  require_cuda(cuda().cuModuleLoadData(&module, oneside_file_kernels), action);
  require_cuda(cuda().cuModuleGetFunction(&kernel, module, "oneside_file_move"), action);
  return kernel;
}

void enqueue_transfer(CUstream stream, StreamCall call) {
  auto& streams = per_process<Streams>();
  const std::lock_guard lock(streams.enqueuing);
  const bool needs_kernel = call.buffer.on_gpu();
  CUfunction kernel = needs_kernel ? kernel_of_context(streams) : nullptr;
  char* const buffers = needs_kernel ? pin_for_kernels(streams.pool.buffers) : nullptr;
  char* const slots = pin_for_kernels(streams.pool.slots);
  const auto on_gpu = [&](const void* field) {
    return device_address(slots +
                          (static_cast<const char*>(field) - streams.pool.slots.whole().begin));
  };
  // A few blocks fill the link to the host, and leave the rest of the GPU to the program.
  const auto blocks = static_cast<unsigned>(std::clamp<size_t>(call.max_bytes / (64 * KiB), 1, 16));

  const auto transfer = std::make_shared<StreamIo>(streams.pool, std::move(call), buffers);
  size_t arrivals = 0;
  const auto arrive_then_wait = [&](uint32_t gate) {
    const CUhostFn arrive = [](void* it) { static_cast<StreamIo*>(it)->arrive(); };
    require_cuda(cuda().cuLaunchHostFunc(stream, arrive, transfer.get()), kAction);
    ++arrivals;
    require_cuda(cuda().cuStreamWaitValue32(stream, on_gpu(&transfer->slot().gate), gate,
                                            CU_STREAM_WAIT_VALUE_GEQ),
                 kAction);
  };
  transfer->launch();
  try {
    for (size_t round = 0; round < transfer->rounds(); ++round) {
      arrive_then_wait(transfer->gate(round));
      CUdeviceptr move = on_gpu(&transfer->slot().copies[round % 2]);
      void* arguments[] = {&move};
      require_cuda(cuda().cuLaunchKernel(kernel, blocks, 1, 1, kCopyThreads, 1, 1, 0, stream,
                                         arguments, nullptr),
                   kAction);
    }
    arrive_then_wait(transfer->end());
  } catch (const Error&) {
    transfer->abandon(arrivals);
    throw;
  }
}

}  // namespace

void prepare_stream(CUstream stream) {
  CUcontext context = context_of(stream);
  if (context == nullptr) return;
  const ContextScope scope(context);
  const RelaxedCapture relaxed;
  auto& streams = per_process<Streams>();
  const std::lock_guard lock(streams.enqueuing);
  kernel_of_context(streams);
  pin_for_kernels(streams.pool.buffers);
  pin_for_kernels(streams.pool.slots);
}

bool is_capturing(CUstream stream) {
  if (context_of(stream) == nullptr) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  require_cuda(cuda().cuStreamIsCapturing(stream, &status), kAction);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool stream_reaches(CUstream stream, const BufferRef& buffer) {
  CUcontext context = stream != nullptr && buffer.on_gpu() ? context_of(stream) : nullptr;
  if (context == nullptr) return true;
  const ContextScope scope(context);
  return address_for_kernels(buffer.address) == buffer.address;
}

void enqueue(CUstream stream, StreamCall call) {
  CUcontext context = context_of(stream);
  if (context == nullptr) context = call.buffer.context;
  if (context == nullptr) return perform_now(call);
  const ContextScope scope(context);
  const RelaxedCapture relaxed;
  if (stream != nullptr) return enqueue_transfer(stream, std::move(call));
  // Which of the two NULL means depends on how the program was compiled.
  for (CUstream meant : {CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}) {
    require_cuda(cuda().cuStreamSynchronize(meant), "wait for the default stream");
  }
  await_earlier_copies(call.buffer);
  perform_now(call);
}

#else

void prepare_stream(CUstream_st* /*stream*/) {}
bool is_capturing(CUstream_st* /*stream*/) { return false; }
bool stream_reaches(CUstream_st* /*stream*/, const BufferRef& /*buffer*/) { return true; }
// NOLINTNEXTLINE(performance-unnecessary-value-param): the GPU build keeps it.
void enqueue(CUstream_st* /*stream*/, StreamCall call) { perform_now(call); }

#endif

}  // namespace oneside::io
