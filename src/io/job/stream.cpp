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

namespace oneside::files {
namespace {

void perform_now(const StreamCall& call) {
  io::Outcome outcome;
  outcome.failure = io::failure_of([&] { outcome.bytes = io::perform(call.request()); });
  call.done(std::move(outcome));
}

}  // namespace

#if ONESIDE_WITH_CUDA

namespace {

using io::require_cuda;

constexpr std::string_view kAction = "put a file transfer on the stream";

struct Streams {
  StreamIoPool depot;
  /// Keeps calls in the same order in the hardware's queues as in the depot.
  std::mutex enqueuing;
  std::map<unsigned long long, CUfunction> kernels;  ///< By context.
};

/// Null for a default stream of a thread that has no context.
CUcontext context_of(CUstream stream) {
  if (!io::cuda_is_in_use()) return nullptr;
  CUcontext context = nullptr;
  if (stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) {
    require_cuda(cuda().cuCtxGetCurrent(&context), kAction);
  } else {
    require_cuda(cuda().cuStreamGetCtx(stream, &context), kAction);
  }
  return context;
}

/// Returns where kernels find it.
char* pin(const io::BounceMemory& memory) {
  require_cuda(io::pin(memory.whole()), "pin buffers for file transfers");
  return io::address_for_kernels(memory.whole().begin);
}

CUfunction kernel_of_context(Streams& streams) {
  CUfunction& kernel = streams.kernels[io::context_id()];
  if (kernel != nullptr) return kernel;
  CUmodule module = nullptr;  // It goes with its context.
  constexpr std::string_view action = "load Oneside's kernel for files";
  require_cuda(cuda().cuModuleLoadData(&module, oneside_file_kernels), action);
  require_cuda(cuda().cuModuleGetFunction(&kernel, module, "oneside_file_move"), action);
  return kernel;
}

void enqueue_relay(CUstream stream, StreamCall call) {
  auto& streams = io::per_process<Streams>();
  const std::lock_guard lock(streams.enqueuing);
  const bool copies = call.buffer.on_gpu();
  CUfunction kernel = copies ? kernel_of_context(streams) : nullptr;
  char* const stages = copies ? pin(streams.depot.stages) : nullptr;
  char* const slots = pin(streams.depot.slots);
  const auto on_gpu = [&](const void* field) {
    return device_address(slots +
                          (static_cast<const char*>(field) - streams.depot.slots.whole().begin));
  };
  // A few blocks fill the link to the host, and leave the rest of the GPU to the program.
  const auto blocks =
      static_cast<unsigned>(std::clamp<size_t>(call.most_bytes / (64 * KiB), 1, 16));

  const auto relay = std::make_shared<StreamIo>(streams.depot, std::move(call), stages);
  size_t arrivals = 0;
  const auto arrive_then_wait = [&](uint32_t gate) {
    const CUhostFn arrive = [](void* it) { static_cast<StreamIo*>(it)->arrive(); };
    require_cuda(cuda().cuLaunchHostFunc(stream, arrive, relay.get()), kAction);
    ++arrivals;
    require_cuda(cuda().cuStreamWaitValue32(stream, on_gpu(&relay->slot().gate), gate,
                                            CU_STREAM_WAIT_VALUE_GEQ),
                 kAction);
  };
  relay->launch();
  try {
    for (size_t round = 0; round < relay->rounds(); ++round) {
      arrive_then_wait(relay->gate(round));
      CUdeviceptr move = on_gpu(&relay->slot().moves[round % 2]);
      void* arguments[] = {&move};
      require_cuda(cuda().cuLaunchKernel(kernel, blocks, 1, 1, kMoveThreads, 1, 1, 0, stream,
                                         arguments, nullptr),
                   kAction);
    }
    arrive_then_wait(relay->end());
  } catch (const Error&) {
    relay->abandon(arrivals);
    throw;
  }
}

}  // namespace

void prepare_stream(CUstream stream) {
  CUcontext context = context_of(stream);
  if (context == nullptr) return;
  const ContextScope scope(context);
  const RelaxedCapture relaxed;
  auto& streams = io::per_process<Streams>();
  const std::lock_guard lock(streams.enqueuing);
  kernel_of_context(streams);
  pin(streams.depot.stages);
  pin(streams.depot.slots);
}

bool is_capturing(CUstream stream) {
  if (context_of(stream) == nullptr) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  require_cuda(cuda().cuStreamIsCapturing(stream, &status), kAction);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool stream_reaches(CUstream stream, const io::BufferRef& buffer) {
  CUcontext context = stream != nullptr && buffer.on_gpu() ? context_of(stream) : nullptr;
  if (context == nullptr) return true;
  const ContextScope scope(context);
  return io::address_for_kernels(buffer.address) == buffer.address;
}

void enqueue(CUstream stream, StreamCall call) {
  CUcontext context = context_of(stream);
  if (context == nullptr) context = call.buffer.context;
  if (context == nullptr) return perform_now(call);
  const ContextScope scope(context);
  const RelaxedCapture relaxed;
  if (stream != nullptr) return enqueue_relay(stream, std::move(call));
  // Which of the two NULL means depends on how the program was compiled.
  for (CUstream meant : {CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}) {
    require_cuda(cuda().cuStreamSynchronize(meant), "wait for the default stream");
  }
  io::await_earlier_copies(call.buffer);
  perform_now(call);
}

#else

void prepare_stream(CUstream_st* /*stream*/) {}
bool is_capturing(CUstream_st* /*stream*/) { return false; }
bool stream_reaches(CUstream_st* /*stream*/, const io::BufferRef& /*buffer*/) { return true; }
// NOLINTNEXTLINE(performance-unnecessary-value-param): the GPU build keeps it.
void enqueue(CUstream_st* /*stream*/, StreamCall call) { perform_now(call); }

#endif

}  // namespace oneside::files
