#pragma once

#include <optional>
#include <vector>

#include "oneside/primitives/atomic.hpp"
#include "transport/gdrcopy.hpp"
#include "transport/symmetric_memory.hpp"

namespace oneside::network {

/// Copies and atomics by the CPU on host and GPU memory alike, for one thread at a time. They take
/// effect in the order of the calls, but for writes with no fence() between them. Waiting for a GPU
/// costs microseconds, so what touches one is certain only after finish().
///
/// GPU memory has three writers, and CUDA orders none after another by itself:
///
///   After a write by    what follows it waits for
///   the copy engine     the end of the copy, unless it is a later copy
///   GDRCopy             a read from the same mapping, and then GpuCopyQueue::flush_nic_writes()
///   the NIC             GpuCopyQueue::flush_nic_writes(), and if it is GDRCopy's, the end of a
///   later copy
class LocalMemoryOps {
 public:
  /// Both are null in a job with no GPU.
  explicit LocalMemoryOps(GpuCopyQueue* copies, GdrCopy* gdr = nullptr);

  /// The two must not overlap. Host memory is read at once.
  void copy(Location to, Location from, size_t bytes);
  /// Between GPU memory and the GpuCopyQueue's pinned memory, which is not read at once.
  void copy_pinned(Location to, Location from, size_t bytes);

  /// Returns what the word held. On a GPU this is atomic only among this LocalMemoryOps's own.
  uint64_t apply(const Atomic& atomic, Location word);

  /// Whoever sees a later write sees the earlier ones.
  void fence();
  /// Call when a NIC has finished writing to the GPU. It is a fence after those writes.
  void follow_nic_writes();

  /// Keeps `thing` until what has been asked so far is done.
  void hold(std::shared_ptr<void> thing);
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

  void write(char* to, const char* from, size_t bytes);
  void read(char* to, const char* from, size_t bytes);
  void enqueue(char* to, const char* from, size_t bytes, bool to_gpu);
  char* take_scratch(size_t bytes);
  bool may_use_gdr() const { return gdr_ != nullptr && !copying_ && !behind_nic_; }
  void flush_gdr();
  void write_back();
  void drain();

  GpuCopyQueue* copies_;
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
