#pragma once

#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>

#include <string>
#include <string_view>

#define ONESIDE_UCX_FUNCTIONS(X)    \
  X(ucp_am_data_release)            \
  X(ucp_am_recv_data_nbx)           \
  X(ucp_am_send_nbx)                \
  X(ucp_cleanup)                    \
  X(ucp_config_modify)              \
  X(ucp_config_print)               \
  X(ucp_config_read)                \
  X(ucp_config_release)             \
  X(ucp_context_print_info)         \
  X(ucp_context_query)              \
  X(ucp_ep_close_nbx)               \
  X(ucp_ep_create)                  \
  X(ucp_ep_print_info)              \
  X(ucp_get_version)                \
  X(ucp_init_version)               \
  X(ucp_mem_map)                    \
  X(ucp_mem_unmap)                  \
  X(ucp_request_check_status)       \
  X(ucp_request_free)               \
  X(ucp_rkey_buffer_release)        \
  X(ucp_rkey_pack)                  \
  X(ucp_worker_arm)                 \
  X(ucp_worker_create)              \
  X(ucp_worker_destroy)             \
  X(ucp_worker_get_address)         \
  X(ucp_worker_get_efd)             \
  X(ucp_worker_progress)            \
  X(ucp_worker_release_address)     \
  X(ucp_worker_set_am_recv_handler) \
  X(ucs_log_push_handler)           \
  X(ucs_status_string)

namespace oneside::network {

struct UcxLibrary {
#define ONESIDE_MEMBER(name) decltype(&::name) name;
  ONESIDE_UCX_FUNCTIONS(ONESIDE_MEMBER)
#undef ONESIDE_MEMBER
  std::string version;
  /// What starts the names of TCP's settings in ucp_config_modify.
  std::string tcp_prefix;
  bool skips_bridges = false;  ///< Unless it is told not to.
  /// Whether its CUDA transports work in the program's context, and not in the thread's own.
  bool enters_primary_context = false;

  /// Loads `path`, or the system's libucp if it is empty. Throws Errc::unsupported.
  explicit UcxLibrary(const std::string& path);

  /// Throws "cannot <action>: <UCX's words>" unless `status` is success.
  void check(ucs_status_t status, std::string_view action) const;

  /// The transports and devices of an endpoint, as "rc_mlx5/mlx5_0:1, tcp/eth0".
  std::string lanes_of(ucp_ep_h endpoint) const;

  // Sets of UCX's memory domains, a bit for each.
  /// Those through which an endpoint can move a rendezvous send's bytes with no copy.
  uint64_t rdma_domains_of(ucp_ep_h endpoint) const;
  /// Those that have accepted a registration.
  uint64_t domains_of(ucp_context_h context, ucp_mem_h registration) const;

  /// The transports and devices of a context, between spaces: " rc_mlx5/mlx5_0:1 tcp/eth0 ".
  std::string resources_of(ucp_context_h context) const;

  /// UCX_TLS, as the environment or UCX's own files set it.
  std::string transports_in(const ucp_config_t* config) const;
};

}  // namespace oneside::network
