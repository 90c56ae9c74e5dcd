#include "runtime/network.hpp"

#include "collectives/on_cpu.hpp"
#include "diagnostics/abort.hpp"
#include "diagnostics/threads.hpp"
#include "diagnostics/wait_sampler.hpp"
#include "heap/agreement.hpp"
#include "platform/log.hpp"
#include "runtime/job.hpp"
#include "transport/ucx/ucx_channel.hpp"

namespace oneside {

Network::Network(Job& job, std::optional<Gpu> gpu)
    : job_(job), workers_(start_own_thread, job.settings().proxy_spin) {
  const Settings& settings = job.settings();
  const network::NicSelection route =
      select_nic(job.bootstrap(), settings, gpu ? gpu->facts.pci_address : "");
  network::Proxy::Setup setup;
  setup.my_pe = job.my_pe();
  setup.n_pes = job.n_pes();
  setup.key = job.bootstrap().key();
  network::GpuAccess access = network::GpuAccess::none;
  if (gpu && network::choose_gpu_path(settings, route.nic, gpu->facts, true).direct) {
    access =
        settings.gpu_direct == Choice::on ? network::GpuAccess::any_copy : network::GpuAccess::rdma;
  }
  setup.channel = connect(route, gpu ? gpu->proxy_copier.get() : nullptr, access);
  setup.spin = settings.proxy_spin;
  setup.start_thread = start_own_thread;
  setup.on_failure = [&job](const std::exception& error) {
    end_for_error(&job, "the network", error);
  };
  setup.awaiting = [&job](const char* call, const char* what) {
    return awaiting_other(job, call, what);
  };
  std::string story = route_in_words(job.bootstrap(), settings, route);
  if (gpu) {
    const network::GpuPath path = network::choose_gpu_path(
        settings, route.nic, gpu->facts,
        access == network::GpuAccess::none || setup.channel->takes_gpu_memory());
    story = fmt::format("{}; {}; {}", story, path.words,
                        network::open_gdrcopy(settings, gpu->facts, setup.gdr));
    setup.direct = path.direct;
    setup.copies = std::move(gpu->proxy_copier);
    setup.fifo = gpu->fifo;
    setup.start_collective = [this, stride = gpu->heap_stride](auto posted) {
      workers_.start(
          [this, stride, posted = std::move(posted)]() mutable { run_for_kernel(posted, stride); });
    };
  }
  if (settings.debug && gpu.has_value() == (job.memory() == Memory::gpu)) {
    say(fmt::format("PE {}: {}", job.my_pe(), story));
  }
  proxy_ = std::make_unique<network::Proxy>(std::move(setup));
  collectives_ = std::make_unique<network::Collectives>(
      *proxy_, gpu ? std::move(gpu->collective_copier) : nullptr);
}

Network::~Network() = default;

std::unique_ptr<network::MessageChannel> Network::connect(const network::NicSelection& route,
                                                     network::GpuCopyQueue* copier,
                                                     network::GpuAccess gpu_access) {
  Bootstrap& bootstrap = job_.bootstrap();
  if (const auto [oldest, newest] = std::ranges::minmax(bootstrap.allgather(network::kWireVersion));
      oldest != newest) {
    fail(Errc::unsupported, "the PEs have different releases of Oneside; install one on all nodes");
  }
  network::UcxOptions options{job_.settings().ucx_library, route.nic,  route.interfaces,
                              bootstrap.n_pes(),           gpu_access, nullptr};
  if (job_.settings().debug) {
    options.on_connection = [me = bootstrap.pe(), what = copier != nullptr ? "GPU" : "host"](
                                int pe, const std::string& lanes) {
      say(fmt::format("PE {}: connects to PE {} over {}, for {} memory", me, pe, lanes, what));
    };
  }
  std::unique_ptr<network::MessageChannel> transport;
  std::vector<std::byte> address;
  all_or_none(bootstrap, [&] {
    // On such a thread, so that the one that UCX starts takes none of the program's signals.
    start_errand([&] {
      if (copier != nullptr) copier->attach_thread();
      transport = network::open_ucx_channel(options);
      address = transport->address();
    }).get();
  });
  transport->connect(bootstrap.allgather_blobs(address));
  return transport;
}

void Network::share(network::Segment segment, network::Extent extent) {
  proxy_->set_segment(segment, extent);
  proxy_->expose(extent);
}

WaitInfo Network::awaiting(const char* call) const {
  return awaiting_other(job_, call, "a peer to answer through the network");
}

uint64_t Network::atomic(const char* call, const Atomic& atomic, network::RemoteAddress word) {
  uint64_t before = 0;
  perform(call, [&](network::RmaInitiator& requests, const network::Done& done) {
    requests.atomic(atomic, word, done, &before);
  });
  return before;
}

void Network::run(const network::TeamTopology& topology, const Collective& call) {
  collectives_->run(topology, call, cpu_reducer(call));
}

void Network::run_for_kernel(network::FifoConsumer::PostedCollective& posted, int64_t stride) {
  Collective& call = posted.call;
  try {
    call.dest.stride = call.source.stride = stride;
    if (!posted.source.empty()) call.source.local = posted.source.data();
    const network::TeamTopology& topology = job_.teams().gpu_topology(posted.team);
    // A buffer that is not symmetric would take the CPU, and not just the kernel, astray.
    const Job::Request request{call.kind, call.dest.local, call.source.local, call.bytes,
                               call.root};
    call.buffers = job_.prepare(call.call, request, topology.members.size).buffers;
    if (call.kind == CollectiveKind::barrier) quiet(call.call);
    run(topology, call);
  } catch (const std::exception& error) {
    end_for_error(&job_, call.call, error);
  }
}

}  // namespace oneside
