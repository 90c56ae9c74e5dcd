#include "runtime/open_transport.hpp"

#include <sys/eventfd.h>

#include <mutex>

#include "diagnostics/threads.hpp"
#include "heap/agreement.hpp"
#include "platform/log.hpp"
#include "runtime/select_nic.hpp"
#include "runtime/transport_trial.hpp"
#include "topology/hardware.hpp"
#include "transport/shm/shm_channel.hpp"
#include "transport/transport_choice.hpp"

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

/// One way for a job's bytes to go.
struct Attempt {
  Provider provider;
  network::NicSelection devices;
  bool staged = false;  ///< Whether to keep GPU memory from the NIC.
  std::string words = provider.name;
};

/// Gives `setup` such a transport.
OpenedTransport open_with(const Attempt& attempt, Bootstrap& bootstrap, TransportConfig config,
                          const RdmaFacts* gpu, network::Proxy::Setup& setup) {
  const Provider& provider = attempt.provider;
  const auto gpu_path = [&](const char* obstacle) {
    return network::choose_gpu_path(config.settings, attempt.devices.nic, *gpu, obstacle);
  };
  const char* obstacle = attempt.staged ? "the direct way failed" : nullptr;
  config.devices = attempt.devices;
  config.gpu_direct = gpu != nullptr && gpu_path(obstacle).direct;
  config.gpu_needs_flush = gpu != nullptr && gpu->needs_flush();
  std::unique_ptr<Transport> transport = open_and_connect(bootstrap, provider, config);
  const bool took_memory =
      provider.one_sided
          ? prove_transport(bootstrap, *transport, provider.name, config, setup.gpu_ring)
          : transport->capabilities().gpu_direct;
  if (config.gpu_direct && !took_memory) obstacle = provider.why_no_gpu_direct;
  setup.transport = std::move(transport);
  return {
      provider.describe(config.devices) + (gpu != nullptr ? "; " + gpu_path(obstacle).words : ""),
      provider.name, config, config.gpu_direct && took_memory};
}

/// The same on every PE but for their devices, best first: each provider with all that is planned
/// and then with less, and at last TCP alone.
std::vector<Attempt> list_attempts(Bootstrap& bootstrap, const Settings& settings,
                                   const std::vector<Provider>& providers,
                                   network::NicSelection devices, const RdmaFacts* gpu) {
  const bool has_nics = bootstrap.most(!devices.nic.empty());
  const bool has_rails = bootstrap.most(!devices.more_nics.empty());
  const bool is_direct = bootstrap.most(
      gpu != nullptr && network::choose_gpu_path(settings, devices.nic, *gpu).direct);
  std::vector<Attempt> attempts;
  for (const Provider& provider : providers) {
    devices.interfaces = select_interfaces(bootstrap, provider);
    const auto add = [&](const Attempt& attempt) {
      attempts.push_back(attempt);
      if (provider.one_sided && is_direct)
        attempts.push_back(
            {provider, attempt.devices, true, attempt.words + ", and stage GPU memory"});
    };
    Attempt attempt{provider, devices};
    add(attempt);
    if (!provider.one_sided || !has_rails) continue;
    attempt.devices.more_nics.clear();
    attempt.words += " on one NIC each";
    add(attempt);
  }
  if (!providers.back().one_sided && has_nics && !bootstrap.most(devices.interfaces.empty())) {
    attempts.push_back({providers.back(),
                        {"", "a NIC failed to open", devices.interfaces},
                        false,
                        "TCP, which is slower than their NICs"});
  }
  return attempts;
}

void tell_of_lacking_nics(Bootstrap& bootstrap, const network::NicSelection& devices) {
  static std::once_flag told;
  const std::vector<char> has_nic = bootstrap.allgather(char{!devices.nic.empty()});
  const auto lacking = std::ranges::find(has_nic, 0);
  if (bootstrap.most(devices.interfaces.empty()) || lacking == has_nic.end() ||
      std::ranges::max(has_nic) == 0) {
    return;
  }
  say_once(told, bootstrap,
           fmt::format("{} PEs, from PE {}, have no RDMA port and are reached by TCP; `oneside "
                       "doctor` on their nodes says why",
                       std::ranges::count(has_nic, 0), lacking - has_nic.begin()));
}

OpenedTransport open_network(Bootstrap& bootstrap, TransportConfig config, const RdmaFacts* gpu,
                             network::Proxy::Setup& setup) {
  static std::once_flag told_of_failure;
  const Settings& settings = config.settings;
  const Hardware hardware(settings.assume);
  network::NicSelection devices =
      select_nic(bootstrap, settings, gpu != nullptr ? gpu->pci_address : "");
  const auto wishes =
      bootstrap.allreduce(network::TransportWishes::of(settings, devices.fabric), std::bit_or());
  const network::TransportChoice choice = network::choose_transports(
      wishes, !bootstrap.most(hardware.spans_nodes(bootstrap.n_nodes())));
  if (!choice.why_no_nic.empty()) devices = {"", choice.why_no_nic};
  devices.nic = hardware.nic_to_open(devices.nic);

  std::string first_failure;
  const std::vector<Attempt> attempts =
      list_attempts(bootstrap, settings, choice.providers, devices, gpu);
  for (const Attempt* attempt = attempts.data();; ++attempt) {
    try {
      OpenedTransport opened = open_with(*attempt, bootstrap, config, gpu, setup);
      if (!attempt->provider.one_sided) tell_of_lacking_nics(bootstrap, attempt->devices);
      if (!first_failure.empty()) {
        say_once(told_of_failure, bootstrap,
                 fmt::format("all PEs use {}: {}", attempt->words, first_failure));
      }
      const bool is_first = attempt->provider.name == std::string_view(attempts[0].provider.name);
      opened.words += fmt::format("; the transport is {} because {}", attempt->provider.name,
                                  is_first ? choice.why : attempts[0].words + " failed");
      return opened;
    } catch (const Error& error) {
      if (error.code() == Errc::peer_lost) throw;
      if (first_failure.empty()) first_failure = error.what();
      if (attempt == &attempts.back()) {
        if (first_failure == error.what()) throw;
        fail(error.code(), "{}; and then {}", first_failure, error.what());
      }
    }
    // The old ones may hold what the failed transport has sent.
    if (config.inboxes) config.inboxes = open_inboxes(bootstrap, settings, gpu != nullptr);
  }
}

}  // namespace

OpenedTransport open_transport(Bootstrap& bootstrap, const Settings& settings, const RdmaFacts* gpu,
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
  const bool is_all_near = config.inboxes && bootstrap.n_nodes() == 1 &&
                           config.inboxes->reaches(0) &&
                           config.inboxes->reaches(bootstrap.n_pes() - 1);
  OpenedTransport opened = is_all_near ? open_with({network::shm_provider(), config.devices},
                                                   bootstrap, config, gpu, setup)
                                       : open_network(bootstrap, config, gpu, setup);
  if (config.inboxes && !is_all_near)
    opened.words.insert(0, "it uses shared memory within its node; otherwise ");
  opened.words += gdr_words;
  return opened;
}

}  // namespace oneside
