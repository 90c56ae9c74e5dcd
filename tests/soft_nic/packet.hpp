#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace soft_nic {

/// The most data in one packet, whatever the path's MTU.
constexpr uint32_t kPacketBytes = 64 * 1024;

/// Any of the atomics, as its masked form.
struct Atomic {
  bool adds = false;
  uint64_t operand = 0;
  /// For an addition, the bits out of which nothing is carried; else the bits to swap.
  uint64_t operand_mask = 0;
  uint64_t compare = 0;
  uint64_t compare_mask = 0;

  uint64_t apply(uint64_t old) const {
    const uint64_t mask = operand_mask;
    if (adds) return ((old & ~mask) + (operand & ~mask)) ^ ((old ^ operand) & mask);
    return ((old ^ compare) & compare_mask) == 0 ? (old & ~mask) | (operand & mask) : old;
  }
};

enum class PacketKind : uint8_t { request, response, datagram };

struct Header {
  PacketKind kind = PacketKind::request;
  uint8_t opcode = 0;    ///< The work request's.
  uint8_t syndrome = 0;  ///< Of a response; 0 for success.
  bool solicited = false;
  bool global = false;  ///< A datagram's route header is valid.
  uint8_t source_device = 0;
  uint8_t target_device = 0;
  uint32_t source_qp = 0;
  uint32_t target_qp = 0;
  uint32_t immediate = 0;
  uint32_t key = 0;  ///< The rkey, or a datagram's Q_Key.
  uint64_t address = 0;
  uint64_t serial = 0;  ///< Names the work request within its process.
  uint32_t length = 0;  ///< Of the whole message.
  uint32_t offset = 0;  ///< Of this packet's part in it.
  uint32_t part = 0;    ///< The length of that part.
  uint32_t payload_bytes = 0;

  // The requester's attributes. Links lose nothing, so the responder waits where a requester would
  // send again.
  uint32_t first_psn = 0;
  uint8_t mtu = 0;
  uint8_t timeout = 0;
  uint8_t retry_count = 0;
  uint8_t rnr_retry = 0;

  bool is_last() const { return offset + part == length; }
};

class Link;

struct Packet : Header {
  /// Data; an atomic request's Atomic; a failed response's reason; a route header and a datagram.
  std::string payload;
  std::shared_ptr<Link> link;  ///< By which it came.
};

}  // namespace soft_nic
