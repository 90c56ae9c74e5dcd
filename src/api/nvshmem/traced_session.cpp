#include "api/nvshmem/traced_session.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

namespace oneside::nvshmem {
namespace {

/// Null with no tool.
nvtxDomainHandle_t domain() {
  static nvtxDomainHandle_t handle = nvtxDomainCreateA("Oneside");
  return handle;
}

}  // namespace

void TraceRange::look_for_tool() { attached_ = domain() != nullptr; }

void TraceRange::push(const char* name) {
  nvtxEventAttributes_t range{};
  range.version = NVTX_VERSION;
  range.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  range.message.ascii = name;
  nvtxDomainRangePushEx(domain(), &range);
}

void TraceRange::pop() { nvtxDomainRangePop(domain()); }

}  // namespace oneside::nvshmem
#else
void oneside::nvshmem::TraceRange::look_for_tool() {}
void oneside::nvshmem::TraceRange::push(const char* /*name*/) {}
void oneside::nvshmem::TraceRange::pop() {}
#endif
