#include "proxy/fifo_consumer.hpp"

#include "platform/error.hpp"

namespace oneside::network {
namespace {

/// Enough to fill messages, and few enough that the network is not kept waiting.
constexpr int kBatch = 512;

char* pointer_at(uint64_t address) { return reinterpret_cast<char*>(address); }

}  // namespace

bool FifoConsumer::work() {
  int count = 0;
  for (; count < kBatch && !operations_.is_full(); ++count) {
    const uint32_t number = taken_.load(std::memory_order_relaxed) + 1;
    const uint64_t stamp = load(fifo_.stamps[number % FifoMemory::kSlots]);
    if (static_cast<uint32_t>(stamp) != number) break;
    if (const uint32_t fences = stamp >> 32; std::exchange(fences_, fences) != fences) {
      operations_.fence();
    }
    taken_.store(number, std::memory_order_release);
    start(fifo_.slots[number % FifoMemory::kSlots], number);
  }
  retire();
  return count != 0;
}

void FifoConsumer::retire() {
  const uint32_t before = retired_;
  for (const uint32_t taken = taken_; retired_ != taken; ++retired_) {
    const FifoMemory::Slot& slot = fifo_.slots[(retired_ + 1) % FifoMemory::kSlots];
    if (slot.request.has(Request::kAwaited) && load(slot.collected) != retired_ + 1) break;
  }
  if (retired_ != before) store(fifo_.retired, retired_);
}

uint32_t FifoConsumer::last_posted() const {
  // A thread that is slow to fill its slot leaves a gap before those of a kernel that has ended.
  const uint32_t taken = taken_;
  int32_t ahead = 0;
  for (const uint64_t& stamp : fifo_.stamps) {
    const auto lead = static_cast<int32_t>(static_cast<uint32_t>(load(stamp)) - taken);
    if (lead <= static_cast<int32_t>(FifoMemory::kSlots)) ahead = std::max(ahead, lead);
  }
  return taken + ahead;
}

std::optional<uint32_t> FifoConsumer::oldest_waiting() const {
  const uint32_t number = retired_ + 1;
  const uint32_t place = number % FifoMemory::kSlots;
  if (static_cast<uint32_t>(load(fifo_.stamps[place])) != number) return std::nullopt;
  if (has_taken(number) && load(fifo_.slots[place].answered) == number) return std::nullopt;
  return number;
}

RemoteAddress FifoConsumer::remote(const Request& request, uint64_t address, size_t bytes) const {
  const std::optional<SegmentOffset> offset = memory_.offset_of(pointer_at(address));
  if (!offset || !memory_.find(*offset, bytes)) {
    fail(Errc::invalid_argument,
         "a kernel gave {} bytes at {:#x} as memory of PE {}, but they are not symmetric; pass "
         "memory from nvshmem_malloc, and check the index and the count",
         bytes, address, request.target);
  }
  return {request.target, *offset};
}

void FifoConsumer::start(FifoMemory::Slot& slot, uint32_t number) {
  const Request& request = slot.request;
  Done done;
  if (request.has(Request::kAwaited)) {
    done = when_done([&slot, number] { store(slot.answered, number); });
  }
  switch (request.kind) {
    case RequestKind::put: return start_put(slot, done);
    case RequestKind::get:
      if (request.bytes == 0) return;
      return operations_.get(request.has(Request::kInline)
                                 ? Location::on_host(slot.payload)
                                 : memory_.locate(pointer_at(request.local)),
                             remote(request, request.remote, request.bytes), request.bytes, done);
    case RequestKind::atomic:
      return operations_.atomic({request.op, request.width, request.operand, request.expected},
                                remote(request, request.word, request.width), done, slot.payload);
    case RequestKind::quiet: return operations_.flush(done);
    case RequestKind::collective: return start_collective(slot, number);
  }
}

void FifoConsumer::start_put(const FifoMemory::Slot& slot, const Done& done) {
  const Request& request = slot.request;
  if (request.bytes != 0) {
    operations_.put(remote(request, request.remote, request.bytes),
                    request.has(Request::kInline)
                        ? Payload::copy_of(slot.payload, request.bytes)
                        : Payload{memory_.locate(pointer_at(request.local)), request.bytes},
                    done);
  }
  if (request.word == 0 || request.has(Request::kContinued)) return;
  // With no bytes, the signal is all that the thread can be waiting for.
  operations_.atomic({request.op, request.width, request.operand},
                     remote(request, request.word, request.width),
                     request.bytes == 0 ? done : nullptr);
}

void FifoConsumer::start_collective(const FifoMemory::Slot& slot, uint32_t number) {
  const Request& request = slot.request;
  std::map<uint64_t, Bytes>& pieces = inline_pieces_[request.target];
  pieces.emplace(request.local, Payload::copy_of(slot.payload, request.bytes).owned);
  if (request.has(Request::kContinued)) return;
  Bytes source;
  for (const auto& [address, piece] : std::exchange(pieces, {})) {
    source.insert(source.end(), piece.begin(), piece.end());
  }
  Collective call = Collective::from_code(static_cast<uint32_t>(request.expected), request.operand);
  call.dest.local = pointer_at(request.remote);
  call.source.local = pointer_at(request.local);
  call.call = request.word != 0 ? pointer_at(request.word) : "a kernel's collective";
  uint32_t& finished = fifo_.collective_done(request.target);
  start_collective_({request.target, call, std::move(source),
                     when_done([&finished, number] { store(finished, number); })});
}

}  // namespace oneside::network
