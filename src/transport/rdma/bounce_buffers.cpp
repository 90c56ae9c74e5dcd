#include "transport/rdma/bounce_buffers.hpp"

namespace oneside::network {

BounceBuffers::BounceBuffers(const Rails& rails, Nic::Access access)
    : memory_(create_memory_file("oneside-bounce", kBytes), kBytes),
      region_(rails.register_memory({memory_.data(), kBytes}, false, access)) {
  room_.give(0, kBytes);
}

BounceBuffers::Lease BounceBuffers::try_take(int pe, size_t bytes) {
  constexpr size_t kCacheLine = 64;
  bytes = round_up(bytes, kCacheLine);
  size_t& lent = lent_[pe];
  if (lent + bytes > kBytes / 2) return {};
  const std::optional<size_t> offset = room_.take(bytes, kCacheLine);
  if (!offset) return {};
  lent += bytes;
  return {memory_.data() + *offset, {this, &lent, bytes}};
}

void BounceBuffers::Release::operator()(const char* buffer) const {
  *lent_for_peer -= bytes;
  owner->room_.give(buffer - owner->memory_.data(), bytes);
}

}  // namespace oneside::network
