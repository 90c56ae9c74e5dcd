#pragma once

#include "oneside/primitives/backoff.hpp"
#include "oneside/primitives/fifo.hpp"
#include "oneside/primitives/transfer.hpp"

namespace oneside {

/// The writing end of the FIFO. Any number of threads may call at once. The proxy takes one
/// thread's requests in their order, and sees what the thread had stored or synchronised with.
///
/// These bodies end up in every kernel that communicates, so they are written to need few
/// registers. No wait here goes in the wait table: the proxy records what it is waiting for itself.
struct FifoProducer {
  FifoMemory* memory;
  FifoCounters* counters;

  /// Posts anything but a get. A collective returns when it is over. With Request::kInline the
  /// source is free on return, and may be memory that the proxy cannot reach.
  ///
  /// As in receive(), the group has synchronised just before the call, and has again on return.
  template <class Group>
  ONESIDE_INLINE void send(Group group, const Request& request) const {
    // The last piece has a round to itself, so that its signal follows all the others.
    ONESIDE_NO_UNROLL
    for (Request rest = request;;) {
      const auto early = static_cast<unsigned>(lesser<uint64_t>(last_piece(rest), group.size()));
      const unsigned index = group.rank();
      if (index < early || index == 0) {
        const uint64_t stamp = claim();  // First, so that the piece takes no registers in its wait.
        send_piece(stamp, piece_of(rest, index, index == early));
      }
      group.sync();
      if (early == 0) return;
      rest = without(rest, early);
    }
  }

  /// Posts a get. One that is carried must also be awaited.
  template <class Group>
  ONESIDE_INLINE void receive(Group group, const Request& request) const {
    const uint64_t last = last_piece(request);
    ONESIDE_NO_UNROLL
    for (uint64_t index = group.rank(); index <= last; index += group.size()) {
      receive_piece(piece_of(request, index, index == last));
    }
    group.sync();
  }

  /// A put or a get in which each element is carried by itself.
  template <class Group>
  ONESIDE_INLINE void transfer(Group group, RequestKind kind, const Strided& s, int pe) const {
    ONESIDE_NO_UNROLL
    for (int64_t i = group.rank(); i < static_cast<int64_t>(s.count); i += group.size()) {
      const uint64_t to = address_of(s.to) + i * s.to_stride * s.width;
      const uint64_t from = address_of(s.from) + i * s.from_stride * s.width;
      const bool gets = kind == RequestKind::get;
      const Request element{kind,
                            AtomicOp::fetch,
                            0,
                            Request::flags_for(true, gets),
                            pe,
                            gets ? from : to,
                            gets ? to : from,
                            s.width,
                            0,
                            0,
                            0};
      gets ? receive_piece(element) : send_piece(claim(), element);
    }
    group.sync();
  }

  /// As send(), for an atomic or a quiet. An awaited atomic returns what its word held.
  ONESIDE_INLINE uint64_t post_and_wait(const Request& request) const {
    const uint64_t stamp = claim();
    const auto number = static_cast<uint32_t>(stamp);
    FifoMemory::Slot& slot = slot_of(number);
    fill(slot, request, number);
    publish(stamp);
    if (!request.has(Request::kAwaited)) return 0;
    await(slot.answered, number);
    const uint64_t result = load(slot.payload[0]);
    store(slot.collected, number);
    return result;
  }

  /// Keeps earlier requests ahead of later ones to the same PE.
  ONESIDE_INLINE void fence() const {
    apply({AtomicOp::add, 8, uint64_t{1} << 32}, &counters->last_stamp);
  }

  /// Returns when every earlier request has been completed at its target.
  ONESIDE_INLINE void quiet() const {
    post_and_wait({RequestKind::quiet, AtomicOp::fetch, 0, Request::kAwaited, 0, 0, 0, 0, 0, 0, 0});
  }

 private:
  ONESIDE_INLINE FifoMemory::Slot& slot_of(uint32_t number) const {
    return memory->slots[number % FifoMemory::kSlots];
  }

  static ONESIDE_INLINE uint64_t last_piece(const Request& request) {
    const bool cut = request.has(Request::kInline) && request.bytes != 0;
    return cut ? (request.bytes - 1) / FifoMemory::kPayloadBytes : 0;
  }

  /// What is left of `request` after that many pieces.
  static ONESIDE_INLINE Request without(Request request, uint64_t pieces) {
    const uint64_t at = pieces * FifoMemory::kPayloadBytes;
    if (request.kind != RequestKind::collective) request.remote += at;
    request.local += at;
    request.bytes -= at;
    return request;
  }

  static ONESIDE_INLINE Request piece_of(const Request& request, uint64_t index, bool is_last) {
    Request piece = without(request, index);
    if (!is_last) {
      piece.bytes = FifoMemory::kPayloadBytes;
      piece.flags |= Request::kContinued;
    }
    return piece;
  }

  ONESIDE_INLINE void send_piece(uint64_t stamp, const Request& request) const {
    const auto number = static_cast<uint32_t>(stamp);
    FifoMemory::Slot& slot = slot_of(number);
    const bool ends_collective =
        request.kind == RequestKind::collective && !request.has(Request::kContinued);
    fill(slot, request, number);
    if (request.has(Request::kInline)) pack(slot, request);
    if (ends_collective) store(memory->collective_done(request.target), number - 1);
    publish(stamp);
    if (ends_collective) {
      await(memory->collective_done(request.target), number);
    } else if (request.has(Request::kAwaited)) {
      await(slot.answered, number);
      store(slot.collected, number);
    }
  }

  ONESIDE_INLINE void receive_piece(const Request& request) const {
    const uint64_t stamp = claim();
    const auto number = static_cast<uint32_t>(stamp);
    FifoMemory::Slot& slot = slot_of(number);
    fill(slot, request, number);
    publish(stamp);
    if (!request.has(Request::kAwaited)) return;
    await(slot.answered, number);
    if (request.has(Request::kInline)) unpack(slot, request);
    store(slot.collected, number);
  }

  /// Takes the next number, and waits until its slot is free. Only the first in line asks the
  /// proxy: a few hundred threads that poll across PCIe delay every copy by half a millisecond.
  ONESIDE_INLINE uint64_t claim() const {
    const uint64_t stamp = apply({AtomicOp::add, 8, 1}, &counters->last_stamp) + 1;
    ONESIDE_NO_UNROLL
    for (Waiter waiter;; waiter.rest()) {
      const uint32_t ahead = static_cast<uint32_t>(stamp) - load(counters->known_retired);
      if (ahead <= FifoMemory::kSlots) return stamp;
      if (ahead == FifoMemory::kSlots + 1) store(counters->known_retired, load(memory->retired));
    }
  }

  static ONESIDE_INLINE void fill(FifoMemory::Slot& slot, const Request& request, uint32_t number) {
    slot.request = request;
    // Numbers go round, so what an earlier request left here could pass for this one's answer.
    if (request.has(Request::kAwaited)) slot.answered = slot.collected = number - 1;
  }

  ONESIDE_INLINE void publish(uint64_t stamp) const {
    release_fence();
    store(memory->stamps[stamp % FifoMemory::kSlots], stamp);
  }

  static ONESIDE_INLINE void await(const uint32_t& word, uint32_t number) {
    ONESIDE_NO_UNROLL
    for (Waiter waiter; poll_word(&word, sizeof word) != number;) waiter.rest();
    end_polling();
  }

  // Each access to the slot crosses PCIe, so these two make them whole words.

  static ONESIDE_INLINE void pack(FifoMemory::Slot& slot, const Request& request) {
    const auto* const from = reinterpret_cast<const uint8_t*>(request.local);
    uint64_t word = 0;
    ONESIDE_NO_UNROLL
    for (unsigned at = static_cast<unsigned>(request.bytes); at-- > 0;) {
      word = word << 8 | from[at];
      if (at % 8 == 0) slot.payload[at / 8] = word;
    }
  }

  static ONESIDE_INLINE void unpack(const FifoMemory::Slot& slot, const Request& request) {
    auto* const to = reinterpret_cast<uint8_t*>(request.local);
    uint64_t word = 0;
    ONESIDE_NO_UNROLL
    for (unsigned at = 0; at < static_cast<unsigned>(request.bytes); ++at, word >>= 8) {
      if (at % 8 == 0) word = load(slot.payload[at / 8]);
      to[at] = static_cast<uint8_t>(word);
    }
  }
};

}  // namespace oneside
