#pragma once

#include <map>
#include <unordered_map>

#include "oneside/primitives/collective.hpp"
#include "oneside/primitives/fifo.hpp"
#include "proxy/operations.hpp"

namespace oneside::network {

/// The proxy's end of the FIFO: it starts what kernels ask for, and tells them when it is done.
class FifoConsumer {
 public:
  struct PostedCollective {
    int team;
    Collective call;  ///< Its buffers have no strides.
    Bytes source;     ///< Unless empty, it stands in for the call's.
    Done done;
  };
  /// Must not wait for the collective.
  using StartCollective = std::function<void(PostedCollective)>;

  FifoConsumer(FifoMemory& fifo, const SymmetricMemory& memory, Operations operations,
               StartCollective start)
      : fifo_(fifo),
        memory_(memory),
        operations_(operations),
        start_collective_(std::move(start)) {}

  /// Takes a batch of requests, unless too many are under way, and frees the slots that it can.
  /// Tells whether there were any. Throws for a kernel's mistake.
  bool work();

  /// The number of the last request that has been posted, or of a later one.
  uint32_t last_posted() const;
  /// The oldest request in the FIFO, if the proxy has yet to take it or to answer it.
  std::optional<uint32_t> oldest_waiting() const;
  /// For any thread.
  bool has_taken(uint32_t number) const { return static_cast<int32_t>(taken_ - number) >= 0; }

 private:
  void start(FifoMemory::Slot& slot, uint32_t number);
  void start_put(const FifoMemory::Slot& slot, const Done& done);
  void start_collective(const FifoMemory::Slot& slot, uint32_t number);
  RemoteAddress remote(const Request& request, uint64_t address, size_t bytes) const;
  void retire();

  FifoMemory& fifo_;
  const SymmetricMemory& memory_;
  Operations operations_;
  StartCollective start_collective_;
  std::atomic<uint32_t> taken_ = load(fifo_.retired);
  uint32_t retired_ = taken_;
  uint32_t fences_ = 0;
  /// Of collectives' sources, by team and then by address.
  std::unordered_map<int, std::map<uint64_t, Bytes>> inline_pieces_;
};

}  // namespace oneside::network
