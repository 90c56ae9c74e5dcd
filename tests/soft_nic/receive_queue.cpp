#include "receive_queue.hpp"

#include "send_queue.hpp"

namespace soft_nic {

ReceiveQueue::ReceiveQueue(const Layout& layout, std::shared_ptr<Domain> domain,
                           uint64_t user_handle, EventFile& async_events)
    : layout_(layout),
      domain_(std::move(domain)),
      pages_(std::in_place, layout.buffer, uint64_t{layout.entries} * layout.entry_bytes),
      user_handle_(user_handle),
      async_events_(&async_events) {}

std::optional<Receive> ReceiveQueue::take() {
  const uint16_t posted = read_record(reinterpret_cast<uint32_t*>(layout_.record)) - taken_;
  if (posted == 0 || layout_.entries == 0) return std::nullopt;
  ++taken_;
  Receive receive{next_++, {}};
  const uint64_t entry = layout_.buffer + receive.index % layout_.entries * layout_.entry_bytes;
  const auto* segment = reinterpret_cast<const mlx5_wqe_data_seg*>(entry);
  const auto* const end = reinterpret_cast<const mlx5_wqe_data_seg*>(entry + layout_.entry_bytes);
  if (shared()) {
    next_ = be16toh(reinterpret_cast<const mlx5_wqe_srq_next_seg*>(segment++)->next_wqe_index);
    if (posted <= limit) {
      limit = 0;
      async_events_->raise(user_handle_, IBV_EVENT_SRQ_LIMIT_REACHED);
    }
  }
  for (; segment != end && be32toh(segment->lkey) != MLX5_INVALID_LKEY; ++segment) {
    receive.segments.push_back(decode_segment(*segment));
  }
  return receive;
}

}  // namespace soft_nic
