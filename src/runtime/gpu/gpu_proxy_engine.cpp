#include "runtime/gpu/gpu_proxy_engine.hpp"

namespace oneside {
namespace {

/// Calls `move(buffer, offset, size)` for each piece of `bytes`, with host memory for it.
template <class Move>
void through_host(size_t bytes, Move move) {
  network::Bytes piece(std::min(bytes, 4 * MiB));
  for (size_t at = 0; at < bytes; at += piece.size())
    move(piece.data(), at, std::min(piece.size(), bytes - at));
}

}  // namespace

void GpuProxyEngine::post_transfer(const Call& call, RequestKind kind, Remote remote,
                                   const void* local, size_t bytes, const RemoteSignal& signal) {
  network::Proxy& proxy = network_.proxy();
  const bool inlined =
      bytes == 0 || (proxy.locate(local).on_gpu && (bytes <= FifoMemory::kPayloadBytes ||
                                                    !proxy.serves(remote.pe, local, bytes)));
  gpu_.post(call, {kind, signal.update().op, sizeof signal.value,
                   Request::flags_for(inlined, kind == RequestKind::get || !inlined), remote.pe,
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
  through_host(bytes, [&](char* piece, size_t at, size_t size) {
    gpu_.copy(call, piece, static_cast<const char*>(from) + at, size, Mode::blocking);
    ProxyEngine::put(call, to + at, piece, size, Mode::blocking);
  });
}

void GpuProxyEngine::get(const Call& call, void* to, Remote from, size_t bytes, Mode mode) {
  if (call.on_stream) return post_transfer(call, RequestKind::get, from, to, bytes);
  if (network_.proxy().serves(from.pe, to, bytes))
    return ProxyEngine::get(call, to, from, bytes, mode);
  through_host(bytes, [&](char* piece, size_t at, size_t size) {
    ProxyEngine::get(call, piece, from + at, size, Mode::blocking);
    gpu_.copy(call, static_cast<char*>(to) + at, piece, size, Mode::blocking);
  });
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

// Later calls to a mapped PE do not pass through the proxy and could overtake an atomic, so these
// two wait for it.

uint64_t GpuProxyEngine::atomic(const Call& call, const Atomic& atomic, Remote word) {
  if (call.on_stream && atomic.op != AtomicOp::fetch) {
    gpu_.post(call, {RequestKind::atomic, atomic.op, atomic.width,
                     Request::flags_for(false, word.mapped != nullptr), word.pe, 0, 0, 0,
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
  if (word.mapped == nullptr && !call.on_stream) return ProxyEngine::update(call, operation, word);
  atomic(call, operation, word);
}

void GpuProxyEngine::quiet(const Call& call) {
  if (!call.on_stream) return ProxyEngine::quiet(call);
  gpu_.post(call, {RequestKind::quiet, AtomicOp::fetch, 0, Request::kAwaited, 0, 0, 0, 0, 0, 0, 0});
}

void GpuProxyEngine::collective(const Call& call, int team, const Collective& collective) {
  const Members members = teams_.members(team);
  const char* const source = collective.source.local;
  const size_t bytes = collective.bytes * (collective.scatters() ? members.size : 1);
  // The proxy's threads read a source only in the heap or in host memory.
  const bool is_foreign =
      collective.moves_data() && collective.source.stride == 0 &&
      (collective.kind != CollectiveKind::broadcast || collective.root == members.rank) &&
      network_.proxy().locate(source).on_gpu;
  if (call.on_stream) {
    return gpu_.post(
        call, {RequestKind::collective, AtomicOp::fetch, 0, Request::flags_for(is_foreign, false),
               team, address_of(collective.dest.local), address_of(source), is_foreign ? bytes : 0,
               address_of(call.name), collective.bytes, collective.code()});
  }
  Collective reachable = collective;
  network::Bytes copied(is_foreign ? bytes : 0);
  if (is_foreign) {
    gpu_.copy(call, copied.data(), source, bytes, Mode::blocking);
    reachable.source.local = copied.data();
  }
  network_.run(teams_.gpu_topology(team), reachable);
}

}  // namespace oneside
