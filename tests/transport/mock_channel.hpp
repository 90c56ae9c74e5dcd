#pragma once

#include <sys/eventfd.h>

#include <cstring>
#include <deque>
#include <mutex>
#include <random>
#include <span>

#include "platform/descriptor.hpp"
#include "transport/am/message_channel.hpp"
#include "transport/mock_gpu.hpp"

namespace oneside::testing {

/// A mock for a NIC, between threads. It does all that the contract allows: messages overtake
/// each other, and an offer's bytes are read late, straight from one mock GPU into another.
class MockChannel final : public network::MessageChannel {
 public:
  std::atomic<int> messages = 0;
  std::atomic<size_t> rendezvous_bytes = 0;
  std::atomic<int> registrations = 0;
  std::atomic<bool> refuses_gpu_memory = false;
  /// Whether its connections have RDMA.
  std::atomic<bool> has_rdma = true;
  /// While set, it takes nothing in, like the NIC of a stopped process.
  std::atomic<bool> is_stopped = false;
  /// Whether a message is held until it arrives, and not just until it has been copied.
  std::atomic<bool> holds_messages = false;
  std::atomic<size_t> bytes_sent = 0;

  explicit MockChannel(MockMemory& memory) : memory_(memory) {}

  std::vector<std::byte> address() const override {
    const auto bytes = std::as_bytes(std::span(&port_, 1));
    return {bytes.begin(), bytes.end()};
  }
  void connect(Blobs addresses) override {
    for (size_t pe = 0; pe < addresses.size(); ++pe) {
      peers_.push_back(*reinterpret_cast<const std::shared_ptr<Port>*>(addresses[pe].data()));
    }
  }

  void send(int pe, network::Bytes message, Keep keep) override {
    ++messages;
    bytes_sent += message.size();
    if (holds_messages) {
      const int number = ++offers_made_;
      kept_[number].second = std::move(keep);
      return peers_[pe]->post([message, number, sender = std::weak_ptr(port_)](MockChannel&,
                                                                               Listener& listener) {
        listener.arrived(message, nullptr);
        sender.lock()->post([number](MockChannel& self, Listener&) { self.kept_.erase(number); });
      });
    }
    peers_[pe]->post(
        [message](MockChannel&, Listener& listener) { listener.arrived(message, nullptr); });
  }
  void send_rendezvous(int pe, network::Bytes header, Buffer from, Keep keep) override {
    EXPECT_TRUE(!from.on_gpu || (from.registration && has_rdma));
    rendezvous_bytes += from.extent.bytes;
    const int number = ++offers_made_;
    const Source source{real(from), from.extent.bytes, port_, number};
    kept_[number] = {std::move(from.registration), std::move(keep)};
    peers_[pe]->post([header, source](MockChannel& receiver, Listener& listener) {
      listener.arrived(header, std::make_unique<LateRequest>(receiver, source));
    });
  }

  bool takes_gpu_memory() const override { return true; }
  std::shared_ptr<void> register_memory(network::Extent /*extent*/, bool on_gpu) override {
    if (!on_gpu) return std::make_shared<int>();
    ProgramContext::enter();
    if (refuses_gpu_memory) return nullptr;
    ++registrations;
    return {this, [](void*) { ProgramContext::enter(); }};
  }
  bool moves_in_place(int /*pe*/, const Buffer& /*buffer*/) override { return has_rdma; }

  bool progress(Listener& listener) override {
    std::unique_lock lock(port_->mutex);
    std::deque<Event>& events = port_->events;
    if (events.empty() || is_stopped) return false;
    std::swap(events.front(), events[dice_() % std::min<size_t>(events.size(), 8)]);
    const Event event = std::move(events.front());
    events.pop_front();
    lock.unlock();
    event(*this, listener);
    return true;
  }
  int prepare_to_sleep() override {
    const std::lock_guard lock(port_->mutex);
    eventfd_t count = 0;
    ::eventfd_read(port_->bell.get(), &count);
    return port_->events.empty() || is_stopped ? port_->bell.get() : -1;
  }
  void close() override {
    kept_.clear();
    const std::lock_guard lock(port_->mutex);
    port_->events.clear();
  }

  bool is_drained() const {
    const std::lock_guard lock(port_->mutex);
    return port_->events.empty();
  }
  /// Has the connection to `pe` break.
  void cut(int pe) {
    port_->post([pe](MockChannel&, Listener& listener) { listener.lost(pe, "cut", false); });
  }

 private:
  using Event = std::function<void(MockChannel&, Listener&)>;

  struct Port {
    std::mutex mutex;
    std::deque<Event> events;
    Descriptor bell{::eventfd(0, EFD_NONBLOCK)};

    void post(Event event) {
      const std::lock_guard lock(mutex);
      events.push_back(std::move(event));
      ::eventfd_write(bell.get(), 1);
    }
  };

  struct Source {
    const char* bytes;
    size_t count;
    std::weak_ptr<Port> sender;
    int number;
  };

  class LateRequest final : public RendezvousRequest {
   public:
    LateRequest(MockChannel& receiver, Source source)
        : receiver_(receiver), source_(std::move(source)) {}
    size_t bytes() const override { return source_.count; }
    void accept(int /*pe*/, Buffer into, Keep keep) override {
      receiver_.port_->post([source = source_, into, keep](MockChannel& self, Listener&) {
        if (into.on_gpu) {
          EXPECT_TRUE(into.registration && self.has_rdma);
          self.memory_.writes_to(real(into))
              .write(RemoteWrites::Writer::nic, real(into), source.bytes, source.count);
        } else {
          std::memcpy(real(into), source.bytes, source.count);
        }
        source.sender.lock()->post(
            [source](MockChannel& sender, Listener&) { sender.kept_.erase(source.number); });
      });
    }

   private:
    MockChannel& receiver_;
    Source source_;
  };

  static char* real(const Buffer& buffer) {
    return buffer.on_gpu ? behind(buffer.extent.begin) : buffer.extent.begin;
  }

  MockMemory& memory_;
  std::shared_ptr<Port> port_ = std::make_shared<Port>();
  std::vector<std::shared_ptr<Port>> peers_;
  int offers_made_ = 0;
  std::map<int, std::pair<Keep, Keep>> kept_;
  std::mt19937 dice_{1};
};

}  // namespace oneside::testing
