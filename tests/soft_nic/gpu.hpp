#pragma once

#include <cstddef>
#include <cstdint>

namespace soft_nic {

/// Reaches one GPU's memory as a NIC does, whatever the program's kernels and calls are doing: from
/// a CUDA context of its own. It lasts as long as the process.
class Gpu {
 public:
  /// The GPU whose memory `address` is; null for any other address. Throws Refusal for managed
  /// memory, which cannot be pinned.
  static Gpu* holding(uint64_t address);
  /// Whether every byte of the range is mapped.
  static bool covers(uint64_t address, uint64_t bytes);

  /// For the NIC's thread. Both are done when they return, and say whether they succeeded.
  bool read(char* to, uint64_t from, size_t bytes);
  bool write(uint64_t to, const char* from, size_t bytes);

 private:
  explicit Gpu(int ordinal);
  bool attach_thread() const;
  bool enqueue_write(uint64_t to, const char* from, size_t bytes);
  bool enqueue_rows(uint64_t to, const char* from, size_t bytes, size_t rows, char* staging);
  bool enqueue_copy(uint64_t to, const char* from, size_t bytes, char* staging);

  void* context_ = nullptr;
  void* stream_ = nullptr;
  char* pinned_ = nullptr;
};

}  // namespace soft_nic
