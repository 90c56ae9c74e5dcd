#include "runtime/gpu/gpu_network_engine.hpp"

#include "runtime/job.hpp"

namespace oneside {

using network::is_far;
using network::RemoteAddress;

RemoteAddress GpuNetworkEngine::owner_of(const void* word) const {
  const Job::Copy copy = job_.copy_at(job_.heap_start(), word).value_or(Job::Copy{});
  return {copy.pe, network::segment_offset(network::Segment::heap, copy.offset)};
}

bool GpuNetworkEngine::kernel_inlines(int pe, const void* local, size_t bytes) const {
  if (!network_.proxy().locate(local).on_gpu) return false;
  return bytes <= FifoMemory::kPayloadBytes || !network_.proxy().serves(pe, local, bytes);
}

void GpuNetworkEngine::post_transfer(const Call& call, void* to, const void* from, size_t bytes,
                                     const Signal& signal) {
  const bool gets = is_far(from);
  const RemoteAddress far = RemoteAddress::of(gets ? from : bytes != 0 ? to : signal.word);
  const void* const local = gets ? to : from;
  const bool inlined = bytes == 0 || kernel_inlines(far.pe, local, bytes);
  gpu_.post(call, {gets ? RequestKind::get : RequestKind::put, update_of(signal).op,
                   sizeof signal.value, Request::flags_for(inlined, gets || !inlined), far.pe,
                   own_address(far), address_of(local), bytes,
                   signal.word != nullptr ? own_address(RemoteAddress::of(signal.word)) : 0,
                   signal.value, 0});
}

void GpuNetworkEngine::copy_through_host(const Call& call, void* to, const void* from,
                                         size_t bytes) {
  network::Bytes piece(std::min(bytes, 4 * MiB));
  for (size_t at = 0; at < bytes; at += piece.size()) {
    const size_t now = std::min(piece.size(), bytes - at);
    NetworkEngine::copy(call, piece.data(), static_cast<const char*>(from) + at, now,
                        Mode::blocking);
    NetworkEngine::copy(call, static_cast<char*>(to) + at, piece.data(), now, Mode::blocking);
  }
}

void GpuNetworkEngine::copy(const Call& call, void* to, const void* from, size_t bytes, Mode mode) {
  if (!is_far(to) && !is_far(from)) return gpu_.copy(call, to, from, bytes, mode);
  if (call.on_stream) return post_transfer(call, to, from, bytes, {});
  if (!network_.proxy().serves(RemoteAddress::of(is_far(to) ? to : from).pe, is_far(to) ? from : to,
                               bytes))
    return copy_through_host(call, to, from, bytes);
  NetworkEngine::copy(call, to, from, bytes, mode);
}

void GpuNetworkEngine::copy(const Call& call, const Strided& s) {
  const bool puts = is_far(s.to);
  if (!puts && !is_far(s.from)) return gpu_.copy(call, s);
  const void* const local = puts ? s.from : s.to;
  if (call.on_stream && gpu_.kernels_reach(local)) {
    const RemoteAddress far = RemoteAddress::of(puts ? s.to : s.from);
    Strided own = s;
    if (puts) own.to = network_.proxy().own(far);
    if (!puts) own.from = network_.proxy().own(far);
    return gpu_.post(call, puts ? RequestKind::put : RequestKind::get, own, far.pe);
  }
  if (call.on_stream) {
    for (int64_t i = 0; i < static_cast<int64_t>(s.count); ++i) {
      post_transfer(call, static_cast<char*>(s.to) + i * s.to_stride * s.width,
                    static_cast<const char*>(s.from) + i * s.from_stride * s.width, s.width, {});
    }
    return;
  }
  if (network_.proxy().serves(RemoteAddress::of(puts ? s.to : s.from).pe, local, s.width))
    return NetworkEngine::copy(call, s);
  network::Bytes packed(s.count * s.width);
  NetworkEngine::copy(call, {packed.data(), s.from, 1, s.from_stride, s.count, s.width});
  NetworkEngine::copy(call, {s.to, packed.data(), s.to_stride, 1, s.count, s.width});
}

void GpuNetworkEngine::put_with_signal(const Call& call, void* to, const void* from, size_t bytes,
                                       const Signal& signal, Mode mode) {
  const bool far = is_far(signal.word);
  if (!far && !signal.add) return gpu_.put_with_signal(call, to, from, bytes, signal, mode);
  if (far && call.on_stream) return post_transfer(call, to, from, bytes, signal);
  if (far && network_.proxy().serves(RemoteAddress::of(signal.word).pe, from, bytes)) {
    return NetworkEngine::put_with_signal(call, to, from, bytes, signal, mode);
  }
  if (bytes != 0) copy(call, to, from, bytes, Mode::blocking);
  update(call, update_of(signal), signal.word);
}

uint64_t GpuNetworkEngine::atomic(const Call& call, const Atomic& atomic, void* word) {
  if (!is_far(word) && is_load_or_store(atomic.op)) return gpu_.atomic(call, atomic, word);
  const RemoteAddress far = owner_of(word);
  if (call.on_stream && atomic.op != AtomicOp::fetch) {
    // Later calls to a mapped PE do not pass through the proxy, and could overtake this one.
    gpu_.post(call, {RequestKind::atomic, atomic.op, atomic.width,
                     Request::flags_for(false, !is_far(word)), far.pe, 0, 0, 0, own_address(far),
                     atomic.operand, atomic.expected});
    return 0;
  }
  if (call.on_stream) {
    gpu_.finish_stream(call);
    network_.fence(call.name);
  }
  return network_.atomic(call.name, atomic, far);
}

void GpuNetworkEngine::update(const Call& call, const Atomic& operation, void* word) {
  if (is_far(word) && !call.on_stream) return NetworkEngine::update(call, operation, word);
  atomic(call, operation, word);
}

void GpuNetworkEngine::quiet(const Call& call) {
  if (!call.on_stream) return NetworkEngine::quiet(call);
  gpu_.finish_deferred();
  // Posting fences, so this serves for mapped PEs too.
  gpu_.post(call, {RequestKind::quiet, AtomicOp::fetch, 0, Request::kAwaited, 0, 0, 0, 0, 0, 0, 0});
}

void GpuNetworkEngine::collective(const Call& call, int team, const Collective& collective) {
  const Team known = job_.teams().on_cpu(team);
  if (!known.spans_islands()) return gpu_.collective(call, team, collective);
  const char* const source = collective.source.local;
  const size_t bytes = collective.bytes * (collective.scatters() ? known.members.size : 1);
  // The proxy's threads copy a source out of the heap or host memory, and never hand it on as it
  // is.
  const bool is_foreign =
      collective.moves_data() && collective.source.stride == 0 &&
      (collective.kind != CollectiveKind::broadcast || collective.root == known.members.rank) &&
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
  network_.run(job_.teams().gpu_topology(team), reachable);
}

}  // namespace oneside
