#pragma once

#include "transport/am/message_channel.hpp"
#include "transport/ucx/ucx_channel.hpp"
#include "transport/ucx/ucx_library.hpp"

namespace oneside::network {

/// UCX's context and one worker. It asks UCX for active messages alone, and so not for the puts,
/// gets and atomics that UCX would carry out unchecked.
class UcxWorker {
 public:
  struct Registration {
    std::shared_ptr<ucp_mem> handle;
    uint64_t gpu_domains;  ///< See UcxLibrary::domains_of(). None for host memory.
  };

  UcxWorker(const UcxLibrary& ucx, const UcxOptions& options);

  ucp_worker_h get() const { return worker_.get(); }
  std::vector<std::byte> address() const;
  bool takes_gpu_memory() const;
  std::shared_ptr<Registration> register_memory(Extent extent, bool on_gpu) const;
  int prepare_to_sleep() const;

 private:
  const UcxLibrary& ucx_;
  std::shared_ptr<ucp_context> context_;
  std::shared_ptr<ucp_worker> worker_;
  int events_ = kNoWakeUp;
};

inline ucs_memory_type_t memory_type(bool on_gpu) {
  return on_gpu ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST;
}

}  // namespace oneside::network
