#pragma once

#include "completion_queue.hpp"

namespace soft_nic {

struct Receive {
  uint16_t index = 0;
  std::vector<Segment> segments;
};

/// A queue pair's ring of receive requests, or a shared queue, which is a linked list.
class ReceiveQueue {
 public:
  struct Layout {
    uint64_t buffer, record;
    uint32_t entries, entry_bytes;
  };

  ReceiveQueue(const Layout& layout, std::shared_ptr<Domain> domain)
      : layout_(layout), domain_(std::move(domain)) {}
  /// A shared one.
  ReceiveQueue(const Layout& layout, std::shared_ptr<Domain> domain, uint64_t user_handle,
               EventFile& async_events);

  /// The oldest request, if one is posted.
  std::optional<Receive> take();
  void reset() { taken_ = next_ = 0; }

  bool shared() const { return async_events_ != nullptr; }
  const Layout& layout() const { return layout_; }
  const Domain& domain() const { return *domain_; }
  uint64_t user_handle() const { return user_handle_; }

  /// A shared queue raises one event when it has fewer requests than this, and clears it.
  uint32_t limit = 0;

 private:
  Layout layout_;
  std::shared_ptr<Domain> domain_;
  std::optional<LockedPages> pages_;
  uint64_t user_handle_ = 0;
  EventFile* async_events_ = nullptr;
  uint16_t taken_ = 0;
  uint16_t next_ = 0;
};

}  // namespace soft_nic
