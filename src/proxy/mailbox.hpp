#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "transport/transport.hpp"

namespace oneside::network {

/// Messages that have come, until their collectives take them. Any thread may call.
class Mailbox {
 public:
  void post(int pe, Message message) {
    const std::lock_guard lock(mutex_);
    const uint64_t tag = message.tag;
    messages_.emplace(std::pair(pe, tag), std::move(message));
  }

  /// The oldest that `pe` sent with `tag`.
  std::optional<Message> take(int pe, uint64_t tag) {
    const std::lock_guard lock(mutex_);
    const auto oldest = messages_.lower_bound({pe, tag});
    if (oldest == messages_.end() || oldest->first != std::pair(pe, tag)) return std::nullopt;
    return std::move(messages_.extract(oldest).mapped());
  }

 private:
  std::mutex mutex_;
  std::multimap<std::pair<int, uint64_t>, Message> messages_;
};

}  // namespace oneside::network
