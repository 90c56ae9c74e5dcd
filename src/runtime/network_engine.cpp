#include "runtime/network_engine.hpp"

namespace oneside {

using network::Done;
using network::is_far;
using network::Location;
using network::Payload;
using network::Proxy;
using network::RemoteAddress;
using network::RmaInitiator;

namespace {

/// Up to here, a copy of the source costs less than waiting until the proxy has read it.
constexpr size_t kMostCopiedBytes = 1024;

/// A stream's calls take effect in its order.
bool may_overlap(const Call& call, Mode mode) { return mode == Mode::nbi && !call.on_stream; }

}  // namespace

void NetworkEngine::put(const Call& call, void* to, const void* from, size_t bytes,
                        const Signal* signal, Mode mode) {
  const Location source = network_.proxy().locate(from);
  const bool copied = !source.on_gpu && bytes <= kMostCopiedBytes;
  const auto start = [&](RmaInitiator& requests, const Done& done) {
    requests.put(RemoteAddress::of(to),
                 copied ? Payload::copy_of(from, bytes) : Payload{source, bytes}, done);
    if (signal != nullptr) requests.atomic(update_of(*signal), RemoteAddress::of(signal->word));
    if (call.on_stream) requests.fence();
  };
  if (!copied && !may_overlap(call, mode)) return network_.perform(call.name, start);
  const bool can_wait = may_overlap(call, mode) && signal == nullptr;
  network_.proxy().submit([&](RmaInitiator& requests) { start(requests, nullptr); },
                          can_wait ? Proxy::FlushPolicy::batch : Proxy::FlushPolicy::now,
                          call.name);
}

void NetworkEngine::copy(const Call& call, void* to, const void* from, size_t bytes, Mode mode) {
  if (is_far(to)) return put(call, to, from, bytes, nullptr, mode);
  if (!is_far(from)) return mapped_.copy(call, to, from, bytes, mode);
  const Location dest = network_.proxy().locate(to);
  const auto start = [&](RmaInitiator& requests, const Done& done) {
    requests.get(dest, RemoteAddress::of(from), bytes, done);
  };
  if (!may_overlap(call, mode)) return network_.perform(call.name, start);
  network_.proxy().submit([&](RmaInitiator& requests) { start(requests, nullptr); },
                          Proxy::FlushPolicy::batch, call.name);
}

void NetworkEngine::copy(const Call& call, const Strided& s) {
  const bool puts = is_far(s.to);
  if (!puts && !is_far(s.from)) return mapped_.copy(call, s);
  if (s.to_stride == 1 && s.from_stride == 1) {
    return NetworkEngine::copy(call, s.to, s.from, s.count * s.width, Mode::blocking);
  }
  const bool on_gpu = network_.proxy().locate(puts ? s.from : s.to).on_gpu;
  constexpr int64_t kBatch = 1024;
  const auto count = static_cast<int64_t>(s.count);
  for (int64_t first = 0; first < count; first += kBatch) {
    network_.perform(call.name, [&](RmaInitiator& requests, const Done& done) {
      for (int64_t i = first; i < std::min(count, first + kBatch); ++i) {
        char* const to = static_cast<char*>(s.to) + i * s.to_stride * s.width;
        char* const from = Location::on_host(s.from).address + i * s.from_stride * s.width;
        puts ? requests.put(RemoteAddress::of(to), {{from, on_gpu}, s.width}, done)
             : requests.get({to, on_gpu}, RemoteAddress::of(from), s.width, done);
      }
    });
  }
}

void NetworkEngine::put_with_signal(const Call& call, void* to, const void* from, size_t bytes,
                                    const Signal& signal, Mode mode) {
  if (is_far(signal.word)) return put(call, to, from, bytes, &signal, mode);
  mapped_.put_with_signal(call, to, from, bytes, signal, mode);
}

// On host memory the proxy's atomics are the processor's, so a mapped PE's need not go through it.

uint64_t NetworkEngine::atomic(const Call& call, const Atomic& atomic, void* word) {
  if (!is_far(word)) return mapped_.atomic(call, atomic, word);
  return network_.atomic(call.name, atomic, RemoteAddress::of(word));
}

void NetworkEngine::update(const Call& call, const Atomic& atomic, void* word) {
  if (!is_far(word)) return mapped_.update(call, atomic, word);
  network_.proxy().submit(
      [&](RmaInitiator& requests) { requests.atomic(atomic, RemoteAddress::of(word)); },
      Proxy::FlushPolicy::now, call.name);
}

void NetworkEngine::fence(const Call& call) {
  mapped_.fence(call);
  network_.fence(call.name);
}

void NetworkEngine::quiet(const Call& call) {
  mapped_.quiet(call);
  network_.quiet(call.name);
}

}  // namespace oneside
