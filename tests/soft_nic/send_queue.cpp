#include "send_queue.hpp"

#include <cstring>

namespace soft_nic {

bool SendQueue::read_producer() {
  const uint16_t index = read_record(reinterpret_cast<uint32_t*>(layout_.record) + MLX5_SND_DBR);
  const uint16_t ahead = index - produced_;
  if (ahead > 0x8000) {
    violation_ = text("the doorbell record went back from ", produced_ % 0x10000, " to ", index);
  } else if (produced_ + ahead - released_ > layout_.slots) {
    violation_ = text("the send queue overran: ", produced_ + ahead - released_, " of its ",
                      layout_.slots, " slots are posted and have no completion");
  } else {
    produced_ += ahead;
    return true;
  }
  return false;
}

void SendQueue::ring(uint64_t value, int half) {
  const uint16_t index = be64toh(value) >> 40;
  const uint32_t named_qp = be64toh(value) >> 8 & 0xffffff;
  if (!read_producer()) return;
  const uint16_t behind = produced_ - index;
  if (named_qp != qp_number_) {
    violation_ = "its doorbell was rung for queue pair " + hex(named_qp);
  } else if (behind > 0x8000 || behind > produced_) {
    violation_ = text("the doorbell was rung for slot ", index, " while the doorbell record held ",
                      produced_ % 0x10000);
  } else if (produced_ - behind < last_doorbell_[half]) {
    violation_ =
        text("the doorbell went back from ", last_doorbell_[half] % 0x10000, " to ", index);
  } else {
    // It names the last request's first slot, or the slot after that request.
    last_doorbell_[half] = produced_ - behind;
    rung_ = std::max(rung_, std::min(produced_, last_doorbell_[half] + 1));
  }
}

void SendQueue::ring_all() {
  if (read_producer()) rung_ = produced_;
}

void SendQueue::reset() {
  // libmlx5 does this too, but later, when a shared register may already have been rung.
  reinterpret_cast<uint32_t*>(layout_.record)[MLX5_SND_DBR] = 0;
  *this = SendQueue(layout_, qp_number_);
}

Posting SendQueue::peek() const {
  Posting posting{next_};
  if (layout_.slots == 0) return posting;
  const uint64_t slot = layout_.buffer + (next_ & (layout_.slots - 1)) * MLX5_SEND_WQE_BB;
  std::memcpy(&posting.control, reinterpret_cast<const void*>(slot), sizeof posting.control);
  return posting;
}

void SendQueue::check(const Posting& posting) const {
  const auto fault = [](const auto&... reason) {
    return Fault{MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR, text(reason...)};
  };
  const uint16_t index = be32toh(posting.control.opmod_idx_opcode) >> 8;
  const uint32_t named_qp = be32toh(posting.control.qpn_ds) >> 8;
  if (!violation_.empty()) throw fault(violation_);
  if (index != posting.start % 0x10000) throw fault("its control segment has the index ", index);
  if (named_qp != qp_number_) throw fault("its control segment names queue pair ", hex(named_qp));
  if (posting.segments() == 0) throw fault("it has no segments");
  if (posting.end() > produced_) throw fault("it ends beyond the doorbell record");
}

void SendQueue::skip(const Posting& posting) {
  violation_.clear();
  next_ = posting.end();
}

std::string SendQueue::segments(const Posting& posting) const {
  std::string bytes;
  for (uint64_t slot = posting.start; slot != posting.end(); ++slot) {
    const uint64_t address = layout_.buffer + slot % layout_.slots * MLX5_SEND_WQE_BB;
    bytes.append(reinterpret_cast<const char*>(address), MLX5_SEND_WQE_BB);
  }
  return bytes.substr(sizeof posting.control, (posting.segments() - 1) * sizeof posting.control);
}

}  // namespace soft_nic
