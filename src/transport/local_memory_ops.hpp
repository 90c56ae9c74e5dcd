#pragma once

#include <optional>
#include <vector>

#include "oneside/primitives/atomic.hpp"
#include "transport/gdrcopy.hpp"
#include "transport/symmetric_memory.hpp"

namespace oneside::network {

/// Copies and atomics on host and GPU memory alike, for one thread at a time. They take effect in
/// the order of the calls, but for what an UpdateBatch may reorder. Waiting for a GPU costs
/// microseconds, so what touches one is certain only after finish().
///
/// A GPU's small writes and its atomics are collected, and a kernel applies them. If that finds no
/// room, or they are only a few writes, the CPU does.
///
/// GPU memory has three writers, and CUDA orders none after another by itself:
///
///   After a write by    what follows it waits for
///   the copy engine     the end of the copy, unless it is a later copy
///   GDRCopy             a read from the same mapping, and then GpuCopyQueue::flush_nic_writes()
///   the NIC             GpuCopyQueue::flush_nic_writes(), and unless it is a copy, the end of one
class LocalMemoryOps {
 public:
  /// `gdr` may be null.
  LocalMemoryOps(const SymmetricMemory& memory, GdrCopy* gdr);

  /// One of them is on the host, and is read at once. They must not overlap.
  void copy(Location to, Location from, size_t bytes);
  /// Between GPU memory and the GpuCopyQueue's pinned memory, which is not read at once.
  void copy_pinned(Location to, Location from, size_t bytes);

  /// `result`, unless it is null, gets what the word held.
  void apply(const Atomic& atomic, Location word, uint64_t* result);

  /// Whoever sees a later write sees the earlier ones.
  void fence();
  /// Call when a NIC has finished writing to the GPU. It is a fence after those writes.
  void follow_nic_writes();

  /// Keeps `thing` until what has been asked so far is done.
  void hold(std::shared_ptr<void> thing);
  /// Whether finish() would wait for the copy engine.
  bool is_copying() const { return copying_; }
  void finish();

 private:
  /// Bytes that will have come to the scratch memory at the next finish().
  struct Read {
    char* to;
    const char* from;
    size_t bytes;
  };
  /// The word of the last atomic, so that a run of them costs one read and one write.
  struct Word {
    char* address;
    uint8_t width;
    uint64_t value;
    bool changed;
  };

  void apply_batch();
  bool apply_batch_on_gpu();
  void apply_on_cpu(Update& update);
  void set_gates(uint32_t closed);
  void await_empty_gates();
  void write(char* to, const char* from, size_t bytes);
  void read(char* to, const char* from, size_t bytes);
  void enqueue(char* to, const char* from, size_t bytes, bool to_gpu);
  char* take_scratch(size_t bytes);
  bool may_use_gdr() const { return gdr_ != nullptr && !copying_ && !behind_nic_; }
  void flush_gdr();
  void write_back();
  void drain();

  GpuCopyQueue* copies_;
  UpdateBatch* batch_;
  GdrCopy* gdr_;
  std::shared_ptr<char> scratch_;
  size_t scratch_used_ = 0;
  bool copying_ = false;
  bool behind_nic_ = false;  ///< No copy has been queued since a NIC last wrote.
  std::vector<Read> reads_;
  std::optional<Word> word_;
  std::vector<std::shared_ptr<void>> held_;
};

}  // namespace oneside::network
