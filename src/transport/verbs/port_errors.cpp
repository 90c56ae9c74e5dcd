// What a port's failures mean to a user.

#include <sys/resource.h>

#include <system_error>

#include "transport/verbs/port.hpp"

namespace oneside::network {
namespace {

std::string remedy_for_errno(int error) {
  if (rlimit limit{}; (error == ENOMEM || error == EPERM || error == EAGAIN) &&
                      ::getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    return fmt::format("locked memory is limited to {}, so raise `ulimit -l` to unlimited",
                       format_size(limit.rlim_cur));
  }
  switch (error) {
    case ENOMEM: return "the node or the NIC is out of memory, so use less or fewer PEs on it";
    case EMFILE: return "raise `ulimit -n`";
    case ETIMEDOUT:
    case EHOSTUNREACH:
    case ENETUNREACH: return "check the ports' addresses and routes, or set ONESIDE_IB_GID_INDEX";
    default: return "run `oneside doctor`, or set ONESIDE_TRANSPORT=ucx";
  }
}

const char* remedy_for_status(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return "the peer has died, or the network loses its packets; see its output, and run "
             "`oneside doctor` on both nodes";
    case IBV_WC_REM_ACCESS_ERR:
      return "the peer's memory is no longer registered; check that all PEs free and unregister it "
             "together";
    case IBV_WC_LOC_PROT_ERR:
    case IBV_WC_REM_OP_ERR:
      return "a NIC could not reach the memory; run `oneside doctor`, and for a GPU's try "
             "ONESIDE_GPU_DIRECT=0";
    default: return "see `dmesg` and `oneside doctor` on both nodes, or set ONESIDE_TRANSPORT=ucx";
  }
}

}  // namespace

void Port::fail_to(std::string_view action, std::string_view why) const {
  fail(Errc::system, "PE {} cannot {} on {}: {}", my_pe_, action, name_, why);
}

void Port::fail_to(std::string_view action, int error) const {
  fail_to(action,
          fmt::format("{}; {}", std::generic_category().message(error), remedy_for_errno(error)));
}

std::string Port::explain(ibv_wc_status status, uint32_t vendor_error) const {
  return fmt::format("{} says \"{}\" (vendor's code {:#x}); {}", name_,
                     verbs().wc_status_str(status), vendor_error, remedy_for_status(status));
}

}  // namespace oneside::network
