#pragma once

#include <deque>
#include <map>

#include "file.hpp"

namespace soft_nic {

/// What a program reads events from: a completion channel, or a context's asynchronous events.
class EventFile {
 public:
  /// An event is the first `event_bytes` of an ib_uverbs_async_event_desc.
  explicit EventFile(size_t event_bytes);

  /// A descriptor for the program, which closes it.
  int open() const;
  /// `element` is the program's handle for the object.
  void raise(uint64_t element, uint32_t type = 0);
  /// Passes on events for which there was no room.
  void flush();
  /// Takes back the unread events of an object that goes, and returns how many were read.
  uint32_t withdraw(uint64_t element);

 private:
  struct Event {
    uint64_t element;
    uint32_t type, reserved;
  };

  size_t event_bytes_;
  File reader_, writer_;
  std::deque<Event> waiting_;
  std::map<uint64_t, uint32_t> raised_;
};

}  // namespace soft_nic
