// Takes the place of ucx_channel.cpp in a build that had no UCX headers.

#include "platform/error.hpp"
#include "transport/ucx/ucx_channel.hpp"

namespace oneside::network {
namespace {

[[noreturn]] void fail_not_built() {
  fail(Errc::unsupported,
       "this Oneside was built without UCX, which PEs on different nodes need; install "
       "libucx-dev and build it again");
}

}  // namespace

std::unique_ptr<MessageChannel> open_ucx_channel(const UcxOptions& /*options*/) {
  fail_not_built();
}

std::string ucx_version(const std::string& /*library*/) { fail_not_built(); }

}  // namespace oneside::network
