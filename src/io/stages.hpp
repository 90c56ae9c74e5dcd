#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "platform/units.hpp"
#include "io/memory.hpp"

namespace oneside::io {

inline constexpr size_t kStageBytes = 4 * MiB;

/// Owns memory that can be pinned. It takes pages only as they are touched, and a forked child
/// does not get it.
class StageMemory {
 public:
  explicit StageMemory(size_t bytes);
  StageMemory(const StageMemory&) = delete;
  StageMemory& operator=(const StageMemory&) = delete;
  ~StageMemory();

  Stage whole() const { return whole_; }

 private:
  Stage mapped_;
  Stage whole_;  ///< Aligned for huge pages.
};

/// A fixed number of stages of kStageBytes.
class StagePool {
 public:
  explicit StagePool(size_t count);

  class Lease {
   public:
    /// Waits for a free one.
    explicit Lease(StagePool& pool);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Stage stage() const { return {begin_, kStageBytes}; }

   private:
    StagePool& pool_;
    char* begin_;
  };

 private:
  StageMemory memory_;
  std::vector<char*> free_;  ///< The last one used goes out first, so most may never be touched.
  std::mutex mutex_;
  std::condition_variable returned_;
};

}  // namespace oneside::io
