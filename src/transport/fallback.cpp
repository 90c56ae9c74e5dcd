#include "transport/fallback.hpp"

#include <algorithm>
#include <deque>

namespace oneside::network {
namespace {

class TransportPair final : public Transport {
 public:
  TransportPair(std::unique_ptr<Transport> primary, std::unique_ptr<Transport> fallback)
      : own_(primary->capabilities()),
        primary_(std::move(primary)),
        fallback_(std::move(fallback)) {}

  Capabilities capabilities() const override {
    return {.atomics = true, .messages = true, .gpu_direct = own_.gpu_direct};
  }
  Blob address() const override { return {}; }
  void connect(Blobs /*addresses*/) override {}

  std::unique_ptr<Registration> register_memory(Extent extent, bool symmetric) const override {
    auto both = std::make_unique<Both>();
    both->primary = primary_->register_memory(extent, symmetric);
    both->fallback = fallback_->register_memory(extent, symmetric);
    return both;
  }
  void attach(Registration& both) override {
    primary_->attach(*static_cast<Both&>(both).primary);
    fallback_->attach(*static_cast<Both&>(both).fallback);
  }
  void detach(Registration& both) override {
    primary_->detach(*static_cast<Both&>(both).primary);
    fallback_->detach(*static_cast<Both&>(both).fallback);
  }
  void add_remote_keys(SegmentOffset start, const Blobs& keys) override {
    primary_->add_remote_keys(start, keys);
  }
  bool moves_in_place(int pe, Location location, size_t bytes) override {
    return primary_->moves_in_place(pe, location, bytes);
  }

  void put(Channel channel, RemoteAddress to, Payload payload, Done done) override {
    add(channel, true, [=, source = std::make_shared<Payload>(std::move(payload))](Transport& by) {
      by.put(channel, to, std::move(*source), done);
    });
  }
  void get(Channel channel, Location to, RemoteAddress from, size_t bytes, Done done) override {
    add(channel, true, [=, this](Transport& by) {
      by.get(channel, to, from, bytes, awaited_with(channel, done));
    });
  }
  void atomic(Channel channel, const Atomic& atomic, RemoteAddress word, Done done,
              uint64_t* result) override {
    add(channel, own_.atomics, [=, this](Transport& by) {
      by.atomic(channel, atomic, word, awaited_with(channel, done), result);
    });
  }
  void send(Channel channel, int pe, Message message, Done done) override {
    add(channel, own_.messages, [=, message = std::move(message)](Transport& by) mutable {
      by.send(channel, pe, std::move(message), done);
    });
  }
  void fence(Channel channel) override {
    add(channel, std::nullopt, [=](Transport& by) { by.fence(channel); });
  }
  void flush(Channel channel, Done done) override {
    add(channel, std::nullopt, [=](Transport& by) { by.flush(channel, done); });
  }

  void start_queued() override {
    primary_->start_queued();
    fallback_->start_queued();
  }
  bool progress(Listener& listener) override {
    bool worked = primary_->progress(listener);
    worked = fallback_->progress(listener) || worked;
    for (int channel = 0; channel < kChannels; ++channel)
      worked = advance(static_cast<Channel>(channel)) || worked;
    return worked;
  }
  bool is_full() const override {
    constexpr size_t kMostHeldBack = 4096;
    return primary_->is_full() || fallback_->is_full() || held_back() >= kMostHeldBack;
  }
  bool is_idle() const override {
    return primary_->is_idle() && fallback_->is_idle() && held_back() == 0;
  }
  int prepare_to_sleep() override {
    return wake_ups_.either(primary_->prepare_to_sleep(), fallback_->prepare_to_sleep());
  }
  void close() override {
    primary_->close();
    fallback_->close();
    queues_ = {};
  }

 private:
  struct Both final : Registration {
    std::unique_ptr<Registration> primary;
    std::unique_ptr<Registration> fallback;

    Blob remote_key() const override { return primary->remote_key(); }
    bool is_in_use() const override { return primary->is_in_use() || fallback->is_in_use(); }
  };

  struct Operation {
    std::optional<bool> on_primary;  ///< Nothing for wherever the last one went.
    std::function<void(Transport&)> start;
  };

  struct Queue {
    std::deque<Operation> operations;
    bool on_primary = true;
    bool flushed = false;  ///< Whether the flush ahead of the first operation has been started.
    /// Held by what must be complete before the channel changes its transport.
    std::weak_ptr<Completion> under_way;
  };

  Queue& queue_of(Channel channel) { return queues_[static_cast<int>(channel)]; }

  size_t held_back() const {
    size_t count = 0;
    for (const Queue& queue : queues_) count += queue.operations.size();
    return count;
  }

  Done under_way(Channel channel) {
    Done done = queue_of(channel).under_way.lock();
    if (!done) queue_of(channel).under_way = done = std::make_shared<Completion>();
    return done;
  }

  /// A flush does not cover a get or an atomic that has a `done`.
  Done awaited_with(Channel channel, const Done& done) {
    if (!done) return nullptr;
    const Done both = std::make_shared<Completion>();
    both->hold(done);
    both->hold(under_way(channel));
    return both;
  }

  void add(Channel channel, std::optional<bool> on_primary, std::function<void(Transport&)> start) {
    queue_of(channel).operations.push_back({on_primary, std::move(start)});
    advance(channel);
  }

  bool advance(Channel channel) {
    Queue& queue = queue_of(channel);
    const auto present = [&]() -> Transport& { return queue.on_primary ? *primary_ : *fallback_; };
    bool worked = false;
    for (; !queue.operations.empty(); queue.operations.pop_front(), worked = true) {
      const Operation& next = queue.operations.front();
      if (next.on_primary.value_or(queue.on_primary) != queue.on_primary) {
        if (!std::exchange(queue.flushed, true)) {
          present().flush(channel, under_way(channel));
          worked = true;
        }
        if (!queue.under_way.expired()) break;
        queue.flushed = false;
        queue.on_primary = !queue.on_primary;
      }
      next.start(present());
    }
    return worked;
  }

  std::array<Queue, kChannels> queues_;
  WakeUpSet wake_ups_;
  Capabilities own_;
  std::unique_ptr<Transport> primary_;
  std::unique_ptr<Transport> fallback_;
};

}  // namespace

std::unique_ptr<Transport> with_fallback(std::unique_ptr<Transport> primary,
                                         std::unique_ptr<Transport> fallback) {
  return std::make_unique<TransportPair>(std::move(primary), std::move(fallback));
}

}  // namespace oneside::network
