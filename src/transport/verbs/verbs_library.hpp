#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <string>

// The members drop "ibv_", since the header makes macros of some of those names. Its inline
// functions, such as ibv_post_send, call through the device's own table and need no entry here.
#define ONESIDE_VERBS_FUNCTIONS(X) \
  X(ack_async_event)               \
  X(ack_cq_events)                 \
  X(alloc_pd)                      \
  X(close_device)                  \
  X(create_ah)                     \
  X(create_comp_channel)           \
  X(create_cq)                     \
  X(create_qp)                     \
  X(create_srq)                    \
  X(dealloc_pd)                    \
  X(dereg_mr)                      \
  X(destroy_ah)                    \
  X(destroy_comp_channel)          \
  X(destroy_cq)                    \
  X(destroy_qp)                    \
  X(destroy_srq)                   \
  X(event_type_str)                \
  X(fork_init)                     \
  X(free_device_list)              \
  X(get_async_event)               \
  X(get_cq_event)                  \
  X(get_device_list)               \
  X(get_device_name)               \
  X(modify_qp)                     \
  X(open_device)                   \
  X(query_device)                  \
  X(query_port)                    \
  X(reg_mr)                        \
  X(wc_status_str)

namespace oneside::network {

struct VerbsLibrary {
#define ONESIDE_MEMBER(name) decltype(&::ibv_##name) name;
  ONESIDE_VERBS_FUNCTIONS(ONESIDE_MEMBER)
#undef ONESIDE_MEMBER
  decltype(&::_ibv_query_gid_ex) query_gid_ex;
  decltype(&::ibv_reg_dmabuf_mr) reg_dmabuf_mr;  ///< Null before rdma-core 34.
};

/// libibverbs, loaded on first use, which opens no device. Throws Errc::unsupported.
const VerbsLibrary& verbs();

/// Owns a verbs object, with the function that destroys it.
template <class Object>
using VerbsPtr = std::unique_ptr<Object, int (*)(Object*)>;

}  // namespace oneside::network
