#pragma once

#include "oneside/primitives/mlx5/queue_memory.hpp"
#include "transport/verbs/port.hpp"

namespace oneside::network {

/// Makes queue pairs of an mlx5 port whose queues lie in a QueueMemory, for a SendQueue to drive.
/// Nothing may be posted to them through verbs. For one thread at a time.
class Mlx5Domain {
 public:
  struct QueuePair {
    VerbsPtr<ibv_cq> completions{nullptr, nullptr};
    VerbsPtr<ibv_qp> verbs{nullptr, nullptr};
    std::unique_ptr<Port::Region> results;
    uint64_t* doorbell = nullptr;
  };

  /// Throws unless libmlx5 drives the device, whatever that is called, and it has atomics.
  explicit Mlx5Domain(const Port& port);
  Mlx5Domain(const Mlx5Domain&) = delete;
  Mlx5Domain& operator=(const Mlx5Domain&) = delete;

  const Port& port() const { return port_; }
  /// Whether all its queue pairs have one doorbell.
  bool shares_doorbell() const { return thread_domain_ != nullptr; }

  /// `memory` is zeros, and outlives the result.
  QueuePair create(mlx5::QueueMemory& memory);

  /// What a failed completion means, with the device and the remedy.
  std::string explain(const mlx5::QueueMemory::Completion& failure) const;

 private:
  static void* place(ibv_pd* parent, void* domain, size_t bytes, size_t alignment, uint64_t kind);

  const Port& port_;
  VerbsPtr<ibv_td> thread_domain_{nullptr, nullptr};
  VerbsPtr<ibv_pd> parent_{nullptr, nullptr};
  // Where libmlx5's next allocations go.
  std::span<std::byte> next_queue_;
  uint32_t* next_record_ = nullptr;
};

}  // namespace oneside::network
