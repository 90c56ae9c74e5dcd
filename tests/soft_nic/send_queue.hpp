#pragma once

#include "chaos.hpp"
#include "completion_queue.hpp"
#include "devices.hpp"
#include "packet.hpp"

namespace soft_nic {

constexpr uint32_t kLongestMessage = 1U << 30;

inline bool is_write(uint8_t opcode) {
  return opcode == MLX5_OPCODE_RDMA_WRITE || opcode == MLX5_OPCODE_RDMA_WRITE_IMM;
}
inline bool is_send(uint8_t opcode) {
  return opcode == MLX5_OPCODE_SEND || opcode == MLX5_OPCODE_SEND_IMM;
}
inline bool is_atomic(uint8_t opcode) {
  return opcode == MLX5_OPCODE_ATOMIC_CS || opcode == MLX5_OPCODE_ATOMIC_FA ||
         opcode == MLX5_OPCODE_ATOMIC_MASKED_CS || opcode == MLX5_OPCODE_ATOMIC_MASKED_FA;
}
inline bool fetches(uint8_t opcode) { return opcode == MLX5_OPCODE_RDMA_READ || is_atomic(opcode); }

/// What a request needs of its target.
inline unsigned access_for(uint8_t opcode) {
  if (is_send(opcode)) return 0;
  if (is_write(opcode)) return IBV_ACCESS_REMOTE_WRITE;
  return is_atomic(opcode) ? IBV_ACCESS_REMOTE_ATOMIC : IBV_ACCESS_REMOTE_READ;
}

Segment decode_segment(const mlx5_wqe_data_seg& segment);

/// A work request's place in its queue, in slots since the first, and its control segment.
struct Posting {
  uint64_t start = 0;
  mlx5_wqe_ctrl_seg control{};

  uint8_t opcode() const { return be32toh(control.opmod_idx_opcode); }
  uint32_t segments() const { return be32toh(control.qpn_ds) & 0x3f; }
  uint64_t end() const { return start + std::max(1U, (segments() + 3) / 4); }
  bool has(uint8_t flag) const { return (control.fm_ce_se & flag) != 0; }
};

/// What follows the control segment.
struct Work {
  uint64_t remote_address = 0;
  uint32_t remote_key = 0;  ///< Or a datagram's Q_Key.
  Atomic atomic;
  Address destination;  ///< Of a datagram, as the next.
  uint32_t destination_qp = 0;
  std::string inlined;
  std::vector<Segment> local;
  uint32_t length = 0;
};

/// Throws Fault for what is not a work request of that kind of queue pair.
Work decode_work(const Posting& posting, std::string_view segments, bool datagram);

class SendQueue {
 public:
  struct Layout {
    uint64_t buffer, record;
    uint32_t slots;
  };

  SendQueue(const Layout& layout, uint32_t qp_number) : layout_(layout), qp_number_(qp_number) {}

  /// A store of `value` to one half of a register that is this queue's alone.
  void ring(uint64_t value, int half);
  /// Makes all that the doorbell record shows ready.
  void ring_all();

  bool has_work() const { return next_ < rung_ || !violation_.empty(); }
  Posting peek() const;
  /// Throws Fault if the next request, or the way in which it was posted, breaks a rule.
  void check(const Posting& posting) const;
  /// Moves past the next request.
  void skip(const Posting& posting);
  /// The bytes after the control segment.
  std::string segments(const Posting& posting) const;
  /// The program has been told that the slots up to `end` are free.
  void release(uint64_t end) { released_ = end; }
  void reset();

 private:
  bool read_producer();

  Layout layout_;
  uint32_t qp_number_;
  // In slots, each at most the next.
  uint64_t released_ = 0, next_ = 0, rung_ = 0, produced_ = 0;
  uint64_t last_doorbell_[2] = {};
  std::string violation_;
};

}  // namespace soft_nic
