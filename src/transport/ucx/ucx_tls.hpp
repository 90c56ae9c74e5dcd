#pragma once

#include <string>
#include <string_view>

// Values of UCX_TLS: "all", a list of the transports to use, or after a '^' of those to leave out.

namespace oneside::network {

/// What UCX may do with GPU memory.
enum class GpuAccess {
  none,      ///< Nothing: it is given host memory alone.
  rdma,      ///< A NIC moves it. UCX calls the driver only to register it.
  any_copy,  ///< Whatever UCX chooses. From 1.19 on, its copies are in the program's context.
};

/// `tls`, less the CUDA transports that `access` does not allow.
std::string narrow_transports(std::string_view tls, GpuAccess access);

bool allows_tcp(std::string_view tls);

/// Whether a worker's descriptor tells of all traffic on these UcxLibrary::resources_of().
bool has_wake_up(std::string_view resources);

}  // namespace oneside::network
