#pragma once

#include <infiniband/mlx5dv.h>

#include <optional>

#include "event_file.hpp"
#include "memory.hpp"

namespace soft_nic {

/// A word of a doorbell record, which is big-endian.
inline uint32_t read_record(const uint32_t* word) {
  return be32toh(__atomic_load_n(word, __ATOMIC_ACQUIRE));
}

struct Completion {
  mlx5_cqe64 entry{};

  Completion(uint8_t kind, uint32_t qp_number, uint32_t user_index, uint16_t counter);
  void set_syndrome(uint8_t syndrome);
  /// Puts up to kMostScattered bytes in the entry, for the library to copy to their place.
  void scatter(std::string_view data);

  static constexpr size_t kMostScattered = 32;
};

class CompletionQueue {
 public:
  struct Layout {
    uint64_t buffer, record;
    uint32_t entries, entry_bytes;
    bool ignores_overrun;
  };

  CompletionQueue(const Layout& layout, uint64_t user_handle, EventFile& async_events,
                  std::shared_ptr<EventFile> channel);

  void push(const Completion& completion, bool solicited = false);
  /// Raises an event if the program has armed the queue and it holds what was asked for.
  void notify();
  /// An overrun queue takes no more entries, and its queue pairs fail.
  bool overrun() const { return overrun_; }

  uint64_t user_handle() const { return user_handle_; }
  EventFile* channel() const { return channel_.get(); }

 private:
  uint32_t* record() const { return reinterpret_cast<uint32_t*>(layout_.record); }

  Layout layout_;
  LockedPages pages_;
  uint64_t user_handle_;
  EventFile& async_events_;
  std::shared_ptr<EventFile> channel_;
  uint64_t produced_ = 0;
  uint64_t last_solicited_ = 0;    ///< The count of entries, as of that one.
  std::optional<uint32_t> armed_;  ///< The program's request.
  bool overrun_ = false;
};

}  // namespace soft_nic
