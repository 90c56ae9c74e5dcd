#include "transport/am/am_transport.hpp"

#include <fmt/core.h>

#include "platform/log.hpp"
#include "transport/am/am_receiver.hpp"

namespace oneside::network {
namespace {

class AmTransport final : public Transport, MessageChannel::Listener {
 public:
  AmTransport(std::unique_ptr<MessageChannel> channel, const TransportConfig& config)
      : my_pe_(config.my_pe),
        channel_(std::move(channel)),
        memory_(*channel_, config.memory, config.gdr,
                config.gpu_direct && channel_->takes_gpu_memory()),
        sender_(*channel_, memory_, config.key, config.my_pe, config.n_pes),
        initiator_(sender_),
        receiver_({memory_, sender_, initiator_}, config.key, config.n_pes) {}
  /// What the channel still holds refers to the other members.
  ~AmTransport() override { channel_->close(); }

  Capabilities capabilities() const override {
    return {.atomics = true, .messages = true, .gpu_direct = memory_.is_direct()};
  }
  Blob address() const override { return channel_->address(); }
  void connect(Blobs addresses) override { channel_->connect(std::move(addresses)); }

  std::unique_ptr<Registration> register_memory(Extent extent, bool symmetric) const override {
    return memory_.register_memory(extent, symmetric);
  }
  void attach(Registration& region) override {
    memory_.attach(static_cast<AmMemory::Region&>(region));
  }
  void detach(Registration& region) override {
    memory_.detach(static_cast<AmMemory::Region&>(region));
  }
  bool moves_in_place(int pe, Location location, size_t bytes) override {
    return bytes > kMostEagerBytes && memory_.for_channel(pe, location, bytes).has_value();
  }

  void put(Channel channel, RemoteAddress to, Payload payload, Done done) override {
    initiator_.put(channel, to, std::move(payload), std::move(done));
  }
  void get(Channel channel, Location to, RemoteAddress from, size_t bytes, Done done) override {
    initiator_.get(channel, to, from, bytes, std::move(done));
  }
  void atomic(Channel channel, const Atomic& atomic, RemoteAddress word, Done done,
              uint64_t* result) override {
    initiator_.atomic(channel, atomic, word, std::move(done), result);
  }
  void send(Channel /*channel*/, int pe, Message message, Done done) override {
    initiator_.send(pe, std::move(message), std::move(done));
  }
  void fence(Channel channel) override { initiator_.fence(channel); }
  void flush(Channel channel, Done done) override { initiator_.flush(channel, done); }

  void start_queued() override { sender_.pump(); }
  bool progress(Transport::Listener& listener) override {
    listener_ = &listener;
    bool worked = channel_->progress(*this);
    worked = receiver_.work(listener) || worked;
    worked = sender_.pump() || worked;
    memory_.memory_ops().finish();
    return worked;
  }
  bool is_full() const override { return initiator_.is_full(); }
  bool is_idle() const override { return initiator_.is_idle(); }
  int prepare_to_sleep() override { return channel_->prepare_to_sleep(); }
  void close() override { channel_->close(); }

 private:
  void arrived(Bytes message, std::unique_ptr<MessageChannel::RendezvousRequest> request) override {
    if (receiver_.add(std::move(message), std::move(request))) return;
    if (std::exchange(told_of_bad_key_, true)) return;
    say(fmt::format("PE {}: dropped a message that lacks this job's key; later ones go unreported",
                    my_pe_));
  }

  void lost(int pe, const std::string& why, bool cut_short) override {
    sender_.note_loss(pe);
    if (cut_short || initiator_.needs(pe)) listener_->lost(pe, why);
  }

  int my_pe_;
  std::unique_ptr<MessageChannel> channel_;
  AmMemory memory_;
  AmSender sender_;
  RmaInitiator initiator_;
  AmReceiver receiver_;
  Transport::Listener* listener_ = nullptr;  ///< During progress().
  bool told_of_bad_key_ = false;
};

}  // namespace

std::unique_ptr<Transport> open_am_transport(std::unique_ptr<MessageChannel> channel,
                                             const TransportConfig& config) {
  return std::make_unique<AmTransport>(std::move(channel), config);
}

}  // namespace oneside::network
