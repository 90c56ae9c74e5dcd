#include "runtime/open_transport.hpp"

#include <sys/eventfd.h>

#include <mutex>

#include "diagnostics/threads.hpp"
#include "heap/agreement.hpp"
#include "platform/log.hpp"
#include "runtime/select_nic.hpp"
#include "topology/hardware.hpp"
#include "transport/fallback.hpp"
#include "transport/shm/shm_channel.hpp"

namespace oneside {
namespace {

using network::Provider;
using network::Transport;
using network::TransportConfig;

/// A GPU job opens two transports, and what is wrong with one is wrong with both.
void say_once(std::once_flag& said, const Bootstrap& bootstrap, const std::string& line) {
  if (bootstrap.pe() == 0) std::call_once(said, [&] { say(line); });
}

/// For the PEs of this node, less those that ONESIDE_ISLAND_SIZE puts on another. Null on all PEs
/// if none has a use for them.
std::shared_ptr<network::Inboxes> open_inboxes(Bootstrap& bootstrap, const Settings& settings,
                                               bool on_gpu) {
  LocalGroup& node = bootstrap.node();
  const auto is_near = [&, size = settings.island_size](int pe) {
    return size == 0 || pe / size == bootstrap.pe() / size;
  };
  // On the host, mapped PEs never need each other's proxies.
  const bool wanted = (on_gpu || Hardware(settings.assume).limits_access()) &&
                      std::ranges::count_if(node.pes(), is_near) > 1;
  if (!bootstrap.most(wanted) || bootstrap.most(normalised(settings.transport) != "auto")) {
    return nullptr;
  }
  Descriptor file;
  Descriptor bell(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  all_or_none(bootstrap, [&] {
    if (!bell) fail_errno("create an eventfd");
    if (node.rank() == 0)
      file = create_memory_file("oneside-inboxes", network::Inboxes::file_bytes(node.size()));
  });
  file = node.broadcast(file);
  std::vector<Descriptor> bells = node.exchange(bell);
  for (int rank = 0; rank < node.size(); ++rank) {
    if (!is_near(node.pes()[rank])) bells[rank] = {};
  }
  std::shared_ptr<network::Inboxes> inboxes;
  all_or_none(bootstrap, [&] {
    inboxes =
        std::make_shared<network::Inboxes>(file, node.pes(), std::move(bells), bootstrap.pe());
  });
  return inboxes;
}

std::unique_ptr<Transport> open_and_connect(Bootstrap& bootstrap, const Provider& provider,
                                            const TransportConfig& config) {
  if (const auto oldest = bootstrap.least(provider.protocol);
      bootstrap.most(provider.protocol) != oldest) {
    fail(Errc::unsupported, "the PEs have different releases of Oneside; install one on all nodes");
  }
  std::unique_ptr<Transport> transport;
  network::Blob address;
  all_or_none(bootstrap, [&] {
    // On such a thread, so that any that the transport starts take none of the program's signals.
    start_background_task([&] {
      if (config.memory.copies() != nullptr) config.memory.copies()->attach_thread();
      transport = provider.open(config);
      address = transport->address();
    }).get();
  });
  transport->connect(bootstrap.allgather_blobs(address));
  return transport;
}

/// Gives `setup` a transport of this kind, and returns its devices in words.
std::string open_with(const Provider& provider, Bootstrap& bootstrap, TransportConfig config,
                      const RdmaFacts* gpu, network::Proxy::Setup& setup) {
  const Settings& settings = config.settings;
  const std::string& nic = config.devices.nic;
  config.gpu_direct = gpu != nullptr && network::choose_gpu_path(settings, nic, *gpu).direct;
  std::unique_ptr<Transport> transport = open_and_connect(bootstrap, provider, config);
  const Transport::Capabilities has = transport->capabilities();
  if (!has.atomics || !has.messages) {
    transport = network::with_fallback(
        std::move(transport), open_and_connect(bootstrap, network::fallback_provider(), config));
  }
  setup.transport = std::move(transport);
  if (gpu == nullptr) return provider.describe(config.devices);
  const bool refused = config.gpu_direct && !has.gpu_direct;
  return fmt::format(
      "{}; {}", provider.describe(config.devices),
      network::choose_gpu_path(settings, nic, *gpu, refused ? provider.why_no_gpu_direct : nullptr)
          .words);
}

/// Tries each provider on the planned NICs, and then the last on TCP alone.
std::string open_network(Bootstrap& bootstrap, TransportConfig config, const RdmaFacts* gpu,
                         network::Proxy::Setup& setup) {
  static std::once_flag told_of_failure;
  static std::once_flag told_of_lack;
  const std::vector<Provider> providers = network::candidate_providers(config.settings);
  std::string nic_failure;
  for (const Provider* provider = providers.data();; ++provider) {
    config.devices =
        select_nic(bootstrap, config.settings, *provider, gpu != nullptr ? gpu->pci_address : "");
    const std::vector<char> has_nic = bootstrap.allgather(char{!config.devices.nic.empty()});
    const bool uses_nics = std::ranges::max(has_nic) != 0;
    const bool has_tcp = !bootstrap.most(config.devices.interfaces.empty());
    const auto open = [&](std::string_view path) {
      std::string words = open_with(*provider, bootstrap, config, gpu, setup);
      if (!nic_failure.empty())
        say_once(told_of_failure, bootstrap, fmt::format("all PEs use {}: {}", path, nic_failure));
      return words;
    };
    try {
      std::string words = open(provider->name);
      if (const auto lacking = std::ranges::find(has_nic, 0);
          uses_nics && has_tcp && lacking != has_nic.end()) {
        say_once(
            told_of_lack, bootstrap,
            fmt::format("{} PEs, from PE {}, have no RDMA port and are reached by TCP; `oneside "
                        "doctor` on their nodes says why",
                        std::ranges::count(has_nic, 0), lacking - has_nic.begin()));
      }
      return words;
    } catch (const Error& error) {
      if (error.code() == Errc::peer_lost) throw;
      if (provider == &providers.back() && !(uses_nics && has_tcp)) throw;
      if (uses_nics) {
        nic_failure = error.what();
      } else if (config.settings.debug && bootstrap.pe() == 0) {
        say(fmt::format("passing over {}: {}", provider->name, error.what()));
      }
    }
    if (provider != &providers.back()) continue;
    config.devices = {"", "a NIC failed to open", config.devices.interfaces};
    return open("TCP, which is slower than their NICs");
  }
}

}  // namespace

std::string open_transport(Bootstrap& bootstrap, const Settings& settings, const RdmaFacts* gpu,
                           network::Proxy::Setup& setup) {
  const std::string gdr_words =
      gpu != nullptr ? "; " + network::open_gdrcopy(settings, *gpu, setup.gdr) : "";
  TransportConfig config{.settings = settings,
                         .my_pe = bootstrap.pe(),
                         .n_pes = bootstrap.n_pes(),
                         .key = bootstrap.key(),
                         .devices = {"", "the job is on one node"},
                         .memory = *setup.memory,
                         .gdr = setup.gdr.get(),
                         .gpu_direct = false,
                         .inboxes = open_inboxes(bootstrap, settings, gpu != nullptr)};
  if (!config.inboxes) return open_network(bootstrap, config, gpu, setup) + gdr_words;
  if (bootstrap.n_nodes() == 1 && config.inboxes->reaches(0) &&
      config.inboxes->reaches(bootstrap.n_pes() - 1)) {
    return open_with(network::shm_provider(), bootstrap, config, gpu, setup) + gdr_words;
  }
  return "it uses shared memory within its node; otherwise " +
         open_network(bootstrap, config, gpu, setup) + gdr_words;
}

}  // namespace oneside
