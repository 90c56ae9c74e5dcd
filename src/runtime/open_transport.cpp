#include "runtime/open_transport.hpp"

#include "diagnostics/threads.hpp"
#include "heap/agreement.hpp"
#include "platform/log.hpp"
#include "runtime/select_nic.hpp"
#include "transport/fallback.hpp"

namespace oneside {
namespace {

using network::Provider;
using network::Transport;

std::unique_ptr<Transport> open_and_connect(Bootstrap& bootstrap, const Provider& provider,
                                            const network::TransportConfig& config) {
  if (const auto [oldest, newest] = std::ranges::minmax(bootstrap.allgather(provider.protocol));
      oldest != newest) {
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
std::string open_with(const Provider& provider, Bootstrap& bootstrap, const Settings& settings,
                      const RdmaFacts* gpu, network::Proxy::Setup& setup) {
  network::TransportConfig config{
      .settings = settings,
      .my_pe = bootstrap.pe(),
      .n_pes = bootstrap.n_pes(),
      .key = bootstrap.key(),
      .devices = select_nic(bootstrap, settings, provider, gpu != nullptr ? gpu->pci_address : ""),
      .memory = *setup.memory,
      .gdr = setup.gdr.get(),
      .gpu_direct = false};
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

}  // namespace

std::string open_transport(Bootstrap& bootstrap, const Settings& settings, const RdmaFacts* gpu,
                           network::Proxy::Setup& setup) {
  const std::string gdr_words =
      gpu != nullptr ? "; " + network::open_gdrcopy(settings, *gpu, setup.gdr) : "";
  const std::vector<Provider> providers = network::candidate_providers(settings);
  for (const Provider* provider = providers.data();; ++provider) {
    try {
      return open_with(*provider, bootstrap, settings, gpu, setup) + gdr_words;
    } catch (const Error& error) {
      if (provider == &providers.back() || error.code() == Errc::peer_lost) throw;
      if (settings.debug && bootstrap.pe() == 0)
        say(fmt::format("passing over {}: {}", provider->name, error.what()));
    }
  }
}

}  // namespace oneside
