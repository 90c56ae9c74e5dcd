// Takes the place of libfabric_nic.cpp in a build that had no headers of libfabric.

#include "platform/error.hpp"
#include "transport/libfabric/libfabric_nic.hpp"

namespace oneside::network {
namespace {

[[noreturn]] void fail_without_libfabric() {
  fail(Errc::unsupported,
       "this Oneside was built without libfabric; install libfabric-dev and build it again");
}

}  // namespace

std::string libfabric_version(const Settings& /*settings*/) { fail_without_libfabric(); }

std::unique_ptr<Nic> open_libfabric_nic(const FabricChoice& /*choice*/,
                                        const std::string& /*device*/,
                                        const TransportConfig& /*config*/) {
  fail_without_libfabric();
}

}  // namespace oneside::network
