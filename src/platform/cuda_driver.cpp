#include "platform/cuda_driver.hpp"

#include "platform/descriptor.hpp"
#include "platform/dynamic_library.hpp"
#include "platform/error.hpp"

namespace oneside {
namespace {

std::string explain(const CudaDriver& driver, CUresult result) {
  const char* name = nullptr;
  const char* text = nullptr;
  driver.cuGetErrorName(result, &name);
  driver.cuGetErrorString(result, &text);
  if (name == nullptr || text == nullptr) return fmt::format("CUDA error {}", int{result});
  return fmt::format("{} ({})", text, name);
}

DynamicLibrary open_driver() {
  try {
    return DynamicLibrary("libcuda.so.1");
  } catch (const Error&) {
    fail(Errc::unsupported, "no NVIDIA driver is installed (libcuda.so.1 cannot be loaded)");
  }
}

CudaDriver load_driver() {
  fill_standard_streams();
  const DynamicLibrary library = open_driver();
  CudaDriver driver{};
#define ONESIDE_SPELLING(name) #name
#define ONESIDE_BIND(name) library.bind(driver.name, ONESIDE_SPELLING(name));
  ONESIDE_CUDA_FUNCTIONS(ONESIDE_BIND)
#undef ONESIDE_BIND
#undef ONESIDE_SPELLING
  if (const CUresult result = driver.cuInit(0); result != CUDA_SUCCESS) {
    fail(Errc::unsupported, "the NVIDIA driver says: {}", explain(driver, result));
  }
  return driver;
}

}  // namespace

const CudaDriver& cuda() {
  static const CudaDriver driver = load_driver();
  return driver;
}

void fail_cuda(CUresult result, std::string_view action) {
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? Errc::no_memory : Errc::system, "cannot {}: {}", action,
       explain(cuda(), result));
}

Context Context::current() {
  Context context;
  cuda().cuCtxGetCurrent(&context.handle_);
  check_cuda(cuda().cuCtxGetId(context.handle_, &context.id_), "find the current CUDA context");
  return context;
}

bool Context::has_current() {
  CUcontext context = nullptr;
  unsigned long long id = 0;
  // One that has been reset stays current, and has no id.
  return cuda().cuCtxGetCurrent(&context) == CUDA_SUCCESS && context != nullptr &&
         cuda().cuCtxGetId(context, &id) == CUDA_SUCCESS;
}

bool Context::is_alive() const {
  unsigned long long id = 0;
  return cuda().cuCtxGetId(handle_, &id) == CUDA_SUCCESS && id == id_;
}

bool is_outside_capture(CUstream stream) {
  CUstreamCaptureStatus status{};
  return cuda().cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
         status == CU_STREAM_CAPTURE_STATUS_NONE;
}

ContextScope::ContextScope(CUcontext context) {
  CUcontext current = nullptr;
  cuda().cuCtxGetCurrent(&current);
  if (current == context) return;
  check_cuda(cuda().cuCtxPushCurrent(context), "enter the job's CUDA context");
  pushed_ = true;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the driver is loaded by now.
ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  if (pushed_) cuda().cuCtxPopCurrent(&popped);
}

}  // namespace oneside
