// Active messages over UCX, as a transport.

#include <cstdlib>

#include "platform/log.hpp"
#include "topology/hardware.hpp"
#include "transport/am/am_transport.hpp"
#include "transport/am/wire.hpp"
#include "transport/shm/shm_channel.hpp"
#include "transport/ucx/ucx_channel.hpp"

namespace oneside::network {
namespace {

bool ucx_needs_interfaces() {
  const char* const transports = std::getenv("UCX_TLS");
  return std::getenv("UCX_NET_DEVICES") == nullptr &&
         (transports == nullptr || allows_tcp(transports));
}

std::string describe_ucx_devices(const NicSelection& devices) {
  if (const char* const given = std::getenv("UCX_NET_DEVICES")) {
    return fmt::format("UCX_NET_DEVICES chooses {}", given);
  }
  if (!devices.nic.empty()) {
    return fmt::format("its NIC is {}, {}{}{}", devices.nic, devices.why,
                       devices.interfaces.empty() ? "" : ", and it has TCP on ",
                       devices.interfaces);
  }
  if (!ucx_needs_interfaces()) return fmt::format("UCX chooses the device, as {}", devices.why);
  return fmt::format("it uses TCP on {}, as {}",
                     devices.interfaces.empty() ? "the bootstrap's interface" : devices.interfaces,
                     devices.why);
}

std::unique_ptr<Transport> open_ucx(const TransportConfig& config) {
  const Settings& settings = config.settings;
  UcxOptions options{.library = settings.ucx_library,
                     .nic = config.devices.nic,
                     .interfaces = config.devices.interfaces,
                     .my_pe = config.my_pe,
                     .n_pes = config.n_pes,
                     .wake_up = Hardware(settings.assume).may_have_wake_up()};
  if (config.gpu_direct) {
    options.gpu_access = settings.gpu_direct == Choice::on ? GpuAccess::any_copy : GpuAccess::rdma;
  }
  if (settings.debug) {
    options.on_connection = [me = config.my_pe,
                             what = config.memory.copies() != nullptr ? "GPU" : "host"](
                                int pe, const std::string& lanes) {
      say(fmt::format("PE {}: connects to PE {} over {}, for {} memory", me, pe, lanes, what));
    };
  }
  return open_am_transport(with_shared_memory(open_ucx_channel(options), config.inboxes), config);
}

}  // namespace

Provider ucx_provider() {
  return {.name = "ucx",
          .protocol = kWireVersion,
          .version =
              [](const Settings& settings) { return "UCX " + ucx_version(settings.ucx_library); },
          .needs_interfaces = ucx_needs_interfaces,
          .describe = describe_ucx_devices,
          .why_no_gpu_direct = "this UCX has no CUDA modules, or UCX_TLS leaves them out",
          .open = open_ucx,
          .one_sided = false};
}

}  // namespace oneside::network
