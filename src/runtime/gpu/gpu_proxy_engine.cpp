#include "runtime/gpu/gpu_proxy_engine.hpp"

#include <deque>

namespace oneside {
namespace {

constexpr size_t kBounceBytes = MiB;
constexpr size_t kBounceBuffers = 4;

}  // namespace

GpuProxyEngine::GpuProxyEngine(const Teams& teams, GpuEngine& gpu, Network& network)
    : ProxyEngine(teams, network), gpu_(gpu) {
  const std::shared_ptr<char> memory = gpu.allocate_pinned(kBounceBuffers * kBounceBytes);
  bounce_.reset(new BounceBuffers{memory, {memory.get(), kBounceBuffers, kBounceBytes}});
}

std::shared_ptr<char> GpuProxyEngine::take_bounce_buffer(const Call& call, bool waits) {
  BufferPool::Lease lease;
  poll_until([&](uint64_t&) { return (lease = bounce_->pool.try_acquire()) || !waits; },
             [&] { return network_.awaiting(call.name); });
  if (!lease) return nullptr;
  return {lease.release(),
          [bounce = bounce_](char* buffer) { BufferPool::Release{&bounce->pool}(buffer); }};
}

void GpuProxyEngine::post_transfer(const Call& call, RequestKind kind, Remote remote,
                                   const void* local, size_t bytes, const RemoteSignal& signal) {
  network::Proxy& proxy = network_.proxy();
  const bool carried =
      bytes == 0 || (proxy.locate(local).on_gpu && (bytes <= FifoMemory::kMostHostBytes ||
                                                    !proxy.serves(remote.pe, local, bytes)));
  gpu_.post(call, {kind, signal.update().op, sizeof signal.value,
                   Request::flags_for(carried, kind == RequestKind::get || !carried), remote.pe,
                   address_of(remote.local), address_of(local), bytes,
                   address_of(signal.word.local), signal.value, 0});
}

void GpuProxyEngine::post_strided(const Call& call, RequestKind kind, Remote remote, Strided s) {
  const bool puts = kind == RequestKind::put;
  const auto* const local = static_cast<const char*>(puts ? s.from : s.to);
  if (gpu_.kernels_reach(local)) {
    if (puts) s.to = remote.local;
    if (!puts) s.from = remote.local;
    return gpu_.post(call, kind, s, remote.pe);
  }
  const int64_t remote_step = (puts ? s.to_stride : s.from_stride) * s.width;
  const int64_t local_step = (puts ? s.from_stride : s.to_stride) * s.width;
  for (int64_t i = 0; i < static_cast<int64_t>(s.count); ++i)
    post_transfer(call, kind, remote + i * remote_step, local + i * local_step, s.width);
}

void GpuProxyEngine::put(const Call& call, Remote to, const void* from, size_t bytes, Mode mode) {
  if (call.on_stream) return post_transfer(call, RequestKind::put, to, from, bytes);
  if (network_.proxy().serves(to.pe, from, bytes))
    return ProxyEngine::put(call, to, from, bytes, mode);
  for (size_t at = 0; at < bytes; at += kBounceBytes) {
    const size_t now = std::min(kBounceBytes, bytes - at);
    const std::shared_ptr<char> buffer = take_bounce_buffer(call, true);
    gpu_.copy(call, buffer.get(), static_cast<const char*>(from) + at, now, Mode::blocking);
    network_.proxy().submit(
        [&](network::Operations& operations) {
          operations.put(on_network(to + at), {network::Location::on_host(buffer.get()), now},
                         network::when_done([buffer] {}));
        },
        network::Proxy::FlushPolicy::now, call.name);
  }
}

void GpuProxyEngine::get(const Call& call, void* to, Remote from, size_t bytes, Mode mode) {
  if (call.on_stream) return post_transfer(call, RequestKind::get, from, to, bytes);
  if (network_.proxy().serves(from.pe, to, bytes))
    return ProxyEngine::get(call, to, from, bytes, mode);
  struct Fetch {
    std::shared_ptr<char> buffer;
    network::Pending arrival = {};
  };
  std::deque<Fetch> under_way;
  for (size_t asked = 0, copied = 0; copied < bytes; copied += kBounceBytes) {
    for (; asked < bytes; asked += kBounceBytes) {
      const std::shared_ptr<char> buffer = take_bounce_buffer(call, under_way.empty());
      if (!buffer) break;
      const network::Done& arrival = under_way.emplace_back(Fetch{buffer}).arrival.done();
      network_.proxy().submit(
          [&](network::Operations& operations) {
            operations.get(network::Location::on_host(buffer.get()), on_network(from + asked),
                           std::min(kBounceBytes, bytes - asked),
                           network::when_done([buffer, arrival] {}));
          },
          network::Proxy::FlushPolicy::now, call.name);
    }
    under_way.front().arrival.wait(network_.awaiting(call.name));
    gpu_.copy(call, static_cast<char*>(to) + copied, under_way.front().buffer.get(),
              std::min(kBounceBytes, bytes - copied), Mode::blocking);
    under_way.pop_front();
  }
}

void GpuProxyEngine::put_strided(const Call& call, Remote to, Strided s) {
  if (call.on_stream) return post_strided(call, RequestKind::put, to, s);
  if (network_.proxy().serves(to.pe, s.from, s.width)) return ProxyEngine::put_strided(call, to, s);
  network::Bytes packed(s.count * s.width);
  gpu_.copy_strided(call, {packed.data(), s.from, 1, s.from_stride, s.count, s.width});
  ProxyEngine::put_strided(call, to, {nullptr, packed.data(), s.to_stride, 1, s.count, s.width});
}

void GpuProxyEngine::get_strided(const Call& call, Strided s, Remote from) {
  if (call.on_stream) return post_strided(call, RequestKind::get, from, s);
  if (network_.proxy().serves(from.pe, s.to, s.width))
    return ProxyEngine::get_strided(call, s, from);
  network::Bytes packed(s.count * s.width);
  ProxyEngine::get_strided(call, {packed.data(), nullptr, 1, s.from_stride, s.count, s.width},
                           from);
  gpu_.copy_strided(call, {s.to, packed.data(), s.to_stride, 1, s.count, s.width});
}

void GpuProxyEngine::put_signal(const Call& call, Remote to, const void* from, size_t bytes,
                                const RemoteSignal& signal, Mode mode) {
  if (call.on_stream) return post_transfer(call, RequestKind::put, to, from, bytes, signal);
  if (network_.proxy().serves(to.pe, from, bytes))
    return ProxyEngine::put_signal(call, to, from, bytes, signal, mode);
  if (bytes != 0) put(call, to, from, bytes, Mode::blocking);
  update(call, signal.update(), signal.word);
}

uint64_t GpuProxyEngine::atomic(const Call& call, const Atomic& atomic, Remote word) {
  if (call.on_stream && atomic.op != AtomicOp::fetch) {
    const uint8_t flags = Request::flags_for(false, word.mapped != nullptr);
    gpu_.post(call, {RequestKind::atomic, atomic.op, atomic.width, flags, word.pe, 0, 0, 0,
                     address_of(word.local), atomic.operand, atomic.expected});
    return 0;
  }
  if (call.on_stream) {
    gpu_.finish_stream(call);
    network_.fence(call.name);
  }
  return ProxyEngine::atomic(call, atomic, word);
}

void GpuProxyEngine::update(const Call& call, const Atomic& operation, Remote word) {
  if (!call.on_stream) return ProxyEngine::update(call, operation, word);
  atomic(call, operation, word);
}

void GpuProxyEngine::quiet(const Call& call) {
  if (!call.on_stream) return ProxyEngine::quiet(call);
  // Kernels know only of what kernels have posted.
  const uint8_t flags = Request::flags_for(false, network_.proxy().has_unflushed_calls());
  gpu_.post(call, {RequestKind::quiet, AtomicOp::fetch, 0, flags, 0, 0, 0, 0, 0, 0, 0});
}

void GpuProxyEngine::collective(const Call& call, int team, const Collective& collective) {
  if (call.on_stream || collective.moves_data()) return gpu_.collective(call, team, collective);
  network_.run(teams_.gpu_topology(team), collective);
}

}  // namespace oneside
