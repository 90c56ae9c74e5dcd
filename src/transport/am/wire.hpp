#pragma once

#include <algorithm>
#include <array>

#include "oneside/primitives/atomic.hpp"
#include "platform/units.hpp"
#include "transport/remote_address.hpp"

// What proxies say to each other. A message is a MessageHeader and then OpHeaders, each followed by
// its bytes, padded to a multiple of 8. Bytes that are too many for that go by rendezvous, under a
// header of a MessageHeader and one OpHeader.

namespace oneside::network {

using Key = std::array<uint8_t, 16>;

/// PEs compare this when they meet.
inline constexpr uint32_t kWireVersion = 2;

inline constexpr size_t kMostEagerBytes = 32 * KiB;
inline constexpr size_t kMostMessageBytes = 2 * kMostEagerBytes;
inline constexpr size_t kMostRendezvousBytes = MiB;

// Flow control. A PE's limits hold for each peer apart, so that a slow one holds up no other, and
// shrink as the job grows, so that their sum does not.

/// What a message takes of its sender's window. Rendezvous sends take none: they hold no bytes.
constexpr size_t charge_for(size_t message_bytes) { return message_bytes + 256; }

/// A PE begins no message to a peer that has yet to give credit for this much.
constexpr size_t window_bytes(int n_pes) {
  return std::clamp<size_t>(64 * MiB / n_pes, 2 * kMostMessageBytes, 4 * MiB);
}

/// The most replies that a PE may have asked of one peer and not had.
constexpr int most_unanswered(int n_pes) { return std::clamp(65536 / n_pes, 64, 4096); }

struct MessageHeader {
  Key key;
  uint32_t source;
  uint32_t sequence;  ///< Counts the source's messages to this PE.
};

enum class OpKind : uint8_t {
  put,      ///< Bytes for `spot`.
  get,      ///< Asks for `operand` bytes from `spot`.
  atomic,   ///< On `spot`. With a token, asks for the 8 bytes of its result.
  flush,    ///< Asks for an empty reply, once all before it is done.
  reply,    ///< Bytes for offset `spot` of what `token` asked for.
  message,  ///< Bytes for the mailbox: `token` is their channel and `operand` their subject.
  credit,   ///< Gives back `operand` of the window. It travels alone, outside the sequence.
};

struct OpHeader {
  OpKind kind;
  AtomicOp op = AtomicOp::fetch;
  uint8_t width = 0;
  /// Whether a put must be seen after the writes before it. Other kinds always are.
  uint8_t fenced = 0;
  uint32_t bytes = 0;
  SegmentOffset offset = 0;
  uint64_t token = 0;
  uint64_t operand = 0;
  uint64_t expected = 0;
};

static_assert(sizeof(MessageHeader) == 24 && sizeof(OpHeader) == 40);

}  // namespace oneside::network
