#include "runtime/network.hpp"

#include "bootstrap/pe_list.hpp"
#include "collectives/on_cpu.hpp"
#include "diagnostics/abort.hpp"
#include "diagnostics/threads.hpp"
#include "diagnostics/wait_sampler.hpp"
#include "platform/log.hpp"
#include "runtime/job.hpp"
#include "runtime/open_transport.hpp"

namespace oneside {
namespace {

const char* why_not_mapped(Job& job, const PathTable& paths) {
  const Settings& settings = job.settings();
  if (std::ssize(paths.island()) == job.bootstrap().node().size()) return "they are on other nodes";
  if (settings.network) return "ONESIDE_NETWORK is set";
  return settings.island_size != 0 ? "ONESIDE_ISLAND_SIZE is set" : "there is no peer access";
}

}  // namespace

Network::Network(Job& job, const PathTable& paths, std::optional<Gpu> gpu)
    : job_(job), workers_(start_own_thread, job.settings().proxy_spin) {
  const Settings& settings = job.settings();
  network::Proxy::Setup setup;
  setup.memory =
      std::make_unique<network::SymmetricMemory>(gpu ? std::move(gpu->proxy_copies) : nullptr);
  const std::string devices =
      open_transport(job.bootstrap(), settings, gpu ? &gpu->facts : nullptr, setup);
  setup.spin = settings.proxy_spin;
  setup.start_thread = start_own_thread;
  setup.on_failure = [&job](const std::exception& error) {
    abort_on_error(&job, "the network", error);
  };
  setup.awaiting = [&job](const char* call, const char* what) {
    return awaiting_other(job, call, what);
  };
  if (gpu) {
    setup.fifo = gpu->fifo;
    setup.start_collective = [this, stride = gpu->heap_stride](auto posted) {
      workers_.start(
          [this, stride, posted = std::move(posted)]() mutable { run_for_kernel(posted, stride); });
    };
  }
  if (settings.debug && gpu.has_value() == (job.memory() == Memory::gpu)) {
    say(fmt::format("PE {}: maps {}, and reaches the rest through the network because {}; {}",
                    job.my_pe(), name_pes({paths.island().begin(), paths.island().end()}),
                    why_not_mapped(job, paths), devices));
  }
  proxy_ = std::make_unique<network::Proxy>(std::move(setup));
  collectives_ = std::make_unique<network::Collectives>(
      *proxy_, gpu ? std::move(gpu->collective_copies) : nullptr);
}

Network::~Network() = default;

void Network::expose(network::Extent region) {
  // The exchange also keeps a quick PE's put from coming before there is a place for it.
  proxy_->add_remote_keys(region.begin, job_.bootstrap().allgather_blobs(proxy_->expose(region)));
}

void Network::share(network::Segment segment, network::Extent extent) {
  proxy_->set_segment(segment, extent);
  expose(extent);
}

WaitInfo Network::awaiting(const char* call) const {
  return awaiting_other(job_, call, "a peer to answer through the network");
}

uint64_t Network::atomic(const char* call, const Atomic& atomic, network::RemoteAddress word) {
  uint64_t before = 0;
  perform(call, [&](network::Operations& operations, const network::Done& done) {
    operations.atomic(atomic, word, done, &before);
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
    call.buffers = job_.prepare(call.call, request, topology.members).buffers;
    if (call.kind == CollectiveKind::barrier) quiet(call.call);
    run(topology, call);
  } catch (const std::exception& error) {
    abort_on_error(&job_, call.call, error);
  }
}

}  // namespace oneside
