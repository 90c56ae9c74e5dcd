#include "completion_queue.hpp"

#include <cstring>

namespace soft_nic {
namespace {

constexpr uint32_t kConsumerMask = 0xffffff;
constexpr size_t kConsumerWord = 0;
constexpr size_t kArmWord = 1;

/// All of a context's queues are armed through one register, where a store could be overwritten
/// unseen. So requests are taken from the doorbell record, and this is left in their place.
constexpr uint32_t kNoRequest = UINT32_MAX;

}  // namespace

Completion::Completion(uint8_t kind, uint32_t qp_number, uint32_t user_index, uint16_t counter) {
  entry.op_own = kind << 4;
  entry.sop_drop_qpn = htobe32(qp_number);
  entry.srqn_uidx = htobe32(user_index);
  entry.wqe_counter = htobe16(counter);
}

void Completion::set_syndrome(uint8_t syndrome) {
  reinterpret_cast<uint8_t*>(&entry)[offsetof(mlx5_err_cqe, syndrome)] = syndrome;
}

void Completion::scatter(std::string_view data) {
  std::memcpy(&entry, data.data(), data.size());
  entry.op_own |= MLX5_INLINE_SCATTER_32;
}

CompletionQueue::CompletionQueue(const Layout& layout, uint64_t user_handle,
                                 EventFile& async_events, std::shared_ptr<EventFile> channel)
    : layout_(layout),
      pages_(layout.buffer, uint64_t{layout.entries} * layout.entry_bytes),
      user_handle_(user_handle),
      async_events_(async_events),
      channel_(std::move(channel)) {
  if (channel_) record()[kArmWord] = kNoRequest;
}

void CompletionQueue::push(const Completion& completion, bool solicited) {
  if (overrun_) return;
  const uint32_t unread = (produced_ - read_record(record() + kConsumerWord)) & kConsumerMask;
  if (unread >= layout_.entries && !layout_.ignores_overrun) {
    explain(text("a completion queue of ", layout_.entries, " entries overran"));
    async_events_.raise(user_handle_, IBV_EVENT_CQ_ERR);
    overrun_ = true;
    return;
  }
  mlx5_cqe64 entry = completion.entry;
  entry.op_own |= produced_ / layout_.entries % 2;
  // The word with the owner bit comes last.
  const uint64_t end = (produced_ % layout_.entries + 1) * layout_.entry_bytes;
  Span{layout_.buffer}.write(end - sizeof entry, {reinterpret_cast<char*>(&entry), sizeof entry});
  ++produced_;
  if (solicited || entry.op_own >> 4 >= MLX5_CQE_REQ_ERR) last_solicited_ = produced_;
}

void CompletionQueue::notify() {
  if (!channel_) return;
  if (read_record(record() + kArmWord) != kNoRequest) {
    armed_ = be32toh(__atomic_exchange_n(record() + kArmWord, kNoRequest, __ATOMIC_ACQ_REL));
  }
  if (!armed_) return;
  const uint64_t consumed = produced_ - ((produced_ - *armed_) & kConsumerMask);
  if (((*armed_ & MLX5_CQ_DB_REQ_NOT_SOL) != 0 ? last_solicited_ : produced_) <= consumed) return;
  armed_.reset();
  channel_->raise(user_handle_);
}

}  // namespace soft_nic
