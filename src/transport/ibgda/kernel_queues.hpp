#pragma once

#include "transport/ibgda/kernel_tables.hpp"
#include "transport/ibgda/queue_pairs.hpp"

namespace oneside::network {

/// The host's view of the queues to which kernels post. It connects them, rings their doorbell if
/// the GPU cannot, and looks at their completions without consuming any.
class KernelQueues {
 public:
  KernelQueues(Mlx5Domain& domain, const TransportConfig& config, const KernelAccess& gpu,
               KernelTables& tables);

  QueuePairs& pairs() { return pairs_; }
  /// Until then progress() rings.
  void leave_doorbell_to_kernels() { rings_ = false; }

  /// Starts to, unless kernels have all the queues that they can.
  void connect(int pe);
  bool is_connecting(int pe) const;

  /// Where the requests end that the NIC has been told of, unless it has completed them all.
  std::optional<uint32_t> end_of_outstanding(int pe);
  bool has_completed(int pe, uint32_t end);
  std::vector<int> peers() const;
  /// Of every queue, as far as the host has looked.
  uint64_t completed_slots() const { return completed_slots_; }

  bool progress(Transport::Listener& listener);

 private:
  struct Watched {
    QueuePairs::Connection* connection;
    mlx5::Progress seen = {};
    uint32_t posted = 0;
    uint32_t rung = 0;
    /// When it was last seen to be idle, or to have got further.
    std::chrono::steady_clock::time_point moved_at = {};
    uint32_t moved_to = 0;
  };

  void look(Watched& queue);

  std::shared_ptr<char> pool_;
  WaitInfo awaited_;
  bool rings_ = true;
  std::unordered_map<int, Watched> queues_;
  uint64_t completed_slots_ = 0;
  std::optional<RecordedWait> wait_;
  QueuePairs pairs_;
};

}  // namespace oneside::network
