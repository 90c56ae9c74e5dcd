#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "oneside/primitives/atomic_gate.hpp"
#include "oneside/primitives/update_queue.hpp"
#include "platform/deadline.hpp"

namespace oneside::network {

/// The kernel that serves a GPU's UpdateQueue.
class UpdateKernel {
 public:
  virtual ~UpdateKernel() = default;

  virtual UpdateQueue& queue() = 0;
  /// On each GPU of the island, the gate to this PE's words.
  virtual std::span<AtomicGate* const> gates() const = 0;

  /// Returns at once. The kernel may start at any later time, or never.
  virtual void launch(uint32_t number) = 0;
  /// Whether the last launch has failed, or has died with the program's CUDA context.
  virtual bool has_failed() const = 0;
  /// How long a launch may take if the GPU has room.
  virtual std::chrono::nanoseconds patience() const = 0;
};

/// Small puts and atomics for a GPU, collected in its UpdateQueue. An atomic takes effect after the
/// puts before it, and after the atomics before it on its word; all else only across a fence().
class UpdateBatch {
 public:
  static constexpr size_t kMostPutBytes = 32 << 10;

  explicit UpdateBatch(UpdateKernel& kernel) : kernel_(kernel), queue_(kernel.queue()) {}

  /// For an update, with so many bytes if it is a put.
  bool has_room(size_t bytes) const {
    return count_ < UpdateQueue::kMostUpdates && bytes_ + bytes + 32 <= sizeof queue_.bytes;
  }
  void put(char* to, const char* from, size_t bytes);
  /// `result` may be null, and is filled by finish().
  void atomic(const Atomic& atomic, char* word, uint64_t* result);
  void fence() { fenced_ = true; }

  /// In their order. Whoever applies them leaves the results there.
  std::span<Update> updates() const { return {queue_.updates, count_}; }
  bool has_read_modify_writes() const { return has_read_modify_writes_; }
  bool has_narrow_writes() const { return has_narrow_writes_; }
  std::span<AtomicGate* const> gates() const { return kernel_.gates(); }

  /// Returns false, with none of them applied, if the kernel does not start in time.
  bool apply_on_gpu();
  /// Hands out the results, and begins the next batch.
  void finish();

 private:
  /// Adds of one kind need no order among themselves.
  enum class Kind : uint8_t { other, add, fetch_add };
  struct LastAtomic {
    uint32_t epoch;
    Kind kind;
  };
  static constexpr int kHashBits = 13;

  void add(Update update, bool needs_new_epoch);

  UpdateKernel& kernel_;
  UpdateQueue& queue_;
  unsigned count_ = 0;
  size_t bytes_ = 0;
  bool fenced_ = false;
  bool has_read_modify_writes_ = false;
  bool has_narrow_writes_ = false;
  std::vector<std::pair<const Update*, uint64_t*>> results_;

  /// An epoch is two phases: puts, and then atomics.
  uint32_t epoch_ = 0;
  uint32_t first_epoch_ = 0;  ///< Of the window.
  /// By a hash of the word. A false match only begins an epoch.
  std::vector<LastAtomic> last_atomics_ = std::vector<LastAtomic>(1 << kHashBits);

  uint64_t batches_ = 0;
  uint32_t launches_ = 0;
  Deadline shunned_until_ = Deadline::after({});
};

}  // namespace oneside::network
