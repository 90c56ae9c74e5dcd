#pragma once

#include "oneside/primitives/reduction.hpp"
#include "oneside/primitives/team.hpp"

namespace oneside {

enum class CollectiveKind : uint8_t {
  barrier,
  broadcast,
  fcollect,
  alltoall,
  allreduce,
  reducescatter,
  // These only meet, like a barrier. They have kinds of their own so that they match nothing else.
  allocate,
  free,
  reallocate,
  split,
  finalize,
};

/// One collective call. All members must agree on everything in code(), on `bytes` and on
/// `buffers`.
struct Collective {
  CollectiveKind kind;
  /// What one member gives to one other: the whole of a broadcast or an allreduce, one block of the
  /// others.
  size_t bytes = 0;
  Symmetric dest{};
  /// Peers read it only in a reduction; otherwise it may be any memory of this PE.
  Symmetric source{};
  int root = 0;
  Reduction reduction{};
  const char* call = nullptr;
  uint32_t buffers = 0;  ///< From digest_of_buffers(); 0 where the library chose them.

  /// The kind in byte 0, the element and the operator in the halves of byte 1, then the root.
  ONESIDE_INLINE uint32_t code() const {
    return static_cast<uint32_t>(kind) | static_cast<uint32_t>(reduction.element) << 8 |
           static_cast<uint32_t>(reduction.op) << 12 | static_cast<uint32_t>(root) << 16;
  }

  /// The call that has `code` and `bytes`, without its buffers.
  static ONESIDE_INLINE Collective from_code(uint32_t code, size_t bytes) {
    return {static_cast<CollectiveKind>(code & 0xff),
            bytes,
            {},
            {},
            static_cast<int>(code >> 16),
            {static_cast<Element>(code >> 8 & 0xf), static_cast<Operator>(code >> 12 & 0xf)}};
  }

  ONESIDE_INLINE bool moves_data() const {
    return kind >= CollectiveKind::broadcast && kind <= CollectiveKind::reducescatter && bytes != 0;
  }
  ONESIDE_INLINE bool reduces() const {
    return kind == CollectiveKind::allreduce || kind == CollectiveKind::reducescatter;
  }
  /// Whether the source holds a different block for each member.
  ONESIDE_INLINE bool scatters() const {
    return kind == CollectiveKind::alltoall || kind == CollectiveKind::reducescatter;
  }
  /// Whether the destination holds a block from each member.
  ONESIDE_INLINE bool gathers() const {
    return kind == CollectiveKind::alltoall || kind == CollectiveKind::fcollect;
  }

  ONESIDE_INLINE size_t dest_bytes(int members) const {
    return gathers() ? members * bytes : bytes;
  }
  ONESIDE_INLINE size_t source_bytes(int members) const {
    return scatters() ? members * bytes : bytes;
  }
};

/// Two numbers that members must agree on, such as the places of buffers in symmetric memory, as 32
/// bits to which all of theirs matter.
ONESIDE_INLINE uint32_t digest_of(uint64_t first, uint64_t second = 0) {
  return (first * 0x9e3779b97f4a7c15U + second * 0xc2b2ae3d27d4eb4fU) >> 32;
}

/// A member takes a peer's buffer to be where its own is, so they must agree on the place of each
/// that peers touch. None touches a reducescatter's destination.
ONESIDE_INLINE uint32_t digest_of_buffers(const Collective& call, uint64_t dest_place,
                                          uint64_t source_place) {
  if (call.bytes == 0) return 0;
  return digest_of(call.kind != CollectiveKind::reducescatter ? dest_place : 0,
                   call.reduces() ? source_place : 0);
}

/// Whether this member's buffers are apart, or in place in a way that every algorithm can serve.
ONESIDE_INLINE bool has_usable_buffers(const Collective& call, const Members& members) {
  const uint64_t lead = address_of(call.source.local) - address_of(call.dest.local);
  if (lead >= call.dest_bytes(members.size) && -lead >= call.source_bytes(members.size))
    return true;
  const uint64_t own_block = members.rank * call.bytes;
  switch (call.kind) {
    case CollectiveKind::broadcast: return lead == 0 || members.rank != call.root;
    case CollectiveKind::fcollect: return lead == own_block;
    case CollectiveKind::allreduce: return lead == 0;
    case CollectiveKind::reducescatter: return lead == 0 || -lead == own_block;
    default: return false;
  }
}

}  // namespace oneside
