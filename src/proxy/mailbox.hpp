#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "transport/am/message_channel.hpp"

namespace oneside::network {

/// What the members of a collective send each other. Any thread may call.
class Mailbox {
 public:
  struct Note {
    uint64_t subject;
    Bytes bytes;
  };

  void post(int pe, uint64_t channel, Note message) {
    const std::lock_guard lock(mutex_);
    notes_.emplace(std::pair(pe, channel), std::move(message));
  }

  /// The oldest that `pe` sent on `channel`.
  std::optional<Note> take(int pe, uint64_t channel) {
    const std::lock_guard lock(mutex_);
    const auto oldest = notes_.lower_bound({pe, channel});
    if (oldest == notes_.end() || oldest->first != std::pair(pe, channel)) return std::nullopt;
    return std::move(notes_.extract(oldest).mapped());
  }

 private:
  std::mutex mutex_;
  std::multimap<std::pair<int, uint64_t>, Note> notes_;
};

}  // namespace oneside::network
