#include "transport/verbs/verbs_library.hpp"

#include "platform/descriptor.hpp"
#include "platform/dynamic_library.hpp"
#include "platform/error.hpp"

namespace oneside::network {
namespace {

VerbsLibrary load_verbs() {
  fill_standard_streams();
  VerbsLibrary loaded{};
  try {
    // A name alone finds its default version, which is the one that the header declares.
    const DynamicLibrary library("libibverbs.so.1");
#define ONESIDE_BIND(name) library.bind(loaded.name, "ibv_" #name);
    ONESIDE_VERBS_FUNCTIONS(ONESIDE_BIND)
#undef ONESIDE_BIND
    library.bind(loaded.query_gid_ex, "_ibv_query_gid_ex");
    loaded.reg_dmabuf_mr =
        reinterpret_cast<decltype(loaded.reg_dmabuf_mr)>(library.find("ibv_reg_dmabuf_mr"));
    // Before Linux 5.12, a fork can take the pages of a queue from under the NIC. This fails if
    // another library has registered memory already, and then that one's choice stands.
    if (library.call_or(IBV_FORK_DISABLED, "ibv_is_fork_initialized") == IBV_FORK_DISABLED)
      loaded.fork_init();
  } catch (const Error& error) {
    fail(Errc::unsupported,
         "{}; verbs needs rdma-core 32 or later, so install libibverbs1 and ibverbs-providers",
         error.what());
  }
  return loaded;
}

}  // namespace

const VerbsLibrary& verbs() {
  static const VerbsLibrary library = load_verbs();
  return library;
}

}  // namespace oneside::network
