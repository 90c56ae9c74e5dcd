// The MessageChannel over shared memory. A rendezvous is an offer, its acceptance, and then the
// bytes in packets, which the receiver copies out while the sender copies in the next.

#include "transport/shm/shm_channel.hpp"

#include <deque>
#include <map>

#include "platform/error.hpp"
#include "transport/am/am_transport.hpp"

namespace oneside::network {
namespace {

class ShmChannel final : public MessageChannel {
 public:
  explicit ShmChannel(std::shared_ptr<Inboxes> inboxes) : inboxes_(std::move(inboxes)) {}

  std::vector<std::byte> address() const override { return {}; }
  void connect(Blobs /*addresses*/) override {}
  bool takes_gpu_memory() const override { return false; }
  std::shared_ptr<void> register_memory(Extent /*extent*/, bool /*on_gpu*/) override { return {}; }
  bool moves_in_place(int /*pe*/, const Buffer& /*buffer*/) override { return false; }

  void send(int pe, Bytes message, Keep keep) override {
    if (message.size() > Inboxes::kMostPacketBytes)
      fail(Errc::invalid_argument, "a message of {} bytes is too long", message.size());
    post(pe, {label(kMessage), message, std::move(message), std::move(keep)});
  }

  void send_rendezvous(int pe, Bytes header, Buffer from, Keep keep) override {
    const uint64_t id = ++last_offer_;
    offered_[{pe, id}] = {
        label(kData, id), {from.extent.begin, from.extent.bytes}, {}, std::move(keep)};
    post(pe, {label(kOffer, id, from.extent.bytes), header, std::move(header)});
  }

  bool progress(Listener& listener) override {
    bool worked = inboxes_->take_all(
        [&](const Label& label, std::span<const char> bytes) { take(label, bytes, listener); });
    for (auto entry = backlog_.begin(); entry != backlog_.end();) {
      auto& [pe, queue] = *entry;
      for (; !queue.empty() && try_post(pe, queue.front(), worked); queue.pop_front())
        queue.front().keep.reset();  // Apart from the pop, since that may send.
      entry = queue.empty() ? backlog_.erase(entry) : std::next(entry);
    }
    return worked;
  }

  int prepare_to_sleep() override {
    const int bell = inboxes_->prepare_to_sleep();
    // Nothing tells when a full inbox has room again.
    return bell == kBusy || backlog_.empty() ? bell : kNoWakeUp;
  }

  void close() override {
    backlog_.clear();
    offered_.clear();
    accepted_.clear();
  }

 private:
  using Label = Inboxes::Label;
  using Rendezvous = std::pair<int, uint64_t>;  ///< The peer, and the sender's id for it.

  /// A label's `number` is an offer's size, or the offset of data.
  enum Kind : uint32_t { kMessage, kOffer, kAccept, kDecline, kData };

  struct Outgoing {
    Label label;
    std::span<const char> rest = {};
    Bytes owned = {};
    Keep keep = nullptr;
  };
  struct Incoming {
    Extent into;
    size_t missing;
    Keep keep;
  };

  class Request final : public RendezvousRequest {
   public:
    Request(ShmChannel& owner, const Label& offer) : owner_(owner), offer_(offer) {}
    Request(const Request&) = delete;
    Request& operator=(const Request&) = delete;
    ~Request() override {
      if (!accepted_) answer(kDecline);
    }
    size_t bytes() const override { return offer_.number; }
    void accept(int /*pe*/, Buffer into, Keep keep) override {
      owner_.accepted_[{offer_.source, offer_.id}] = {into.extent, bytes(), std::move(keep)};
      accepted_ = true;
      answer(kAccept);
    }

   private:
    void answer(Kind kind) { owner_.post(offer_.source, {owner_.label(kind, offer_.id)}); }

    ShmChannel& owner_;
    Label offer_;
    bool accepted_ = false;
  };

  Label label(Kind kind, uint64_t id = 0, uint64_t number = 0) const {
    return {kind, inboxes_->my_pe(), id, number};
  }

  /// Posts what there is room for, and tells whether that was all.
  bool try_post(int pe, Outgoing& item, bool& worked) {
    do {
      const size_t bytes = std::min(item.rest.size(), Inboxes::kMostPacketBytes);
      if (!inboxes_->try_post(pe, item.label, item.rest.first(bytes))) return false;
      worked = true;
      item.rest = item.rest.subspan(bytes);
      item.label.number += bytes;
    } while (!item.rest.empty());
    return true;
  }

  void post(int pe, Outgoing item) {
    if (bool worked = false; !backlog_.contains(pe) && try_post(pe, item, worked)) return;
    backlog_[pe].push_back(std::move(item));
    inboxes_->wake(inboxes_->my_pe());  // The proxy may have gone to sleep with no backlog.
  }

  void take(const Label& label, std::span<const char> bytes, Listener& listener) {
    const Rendezvous which{label.source, label.id};
    if (label.kind == kMessage || label.kind == kOffer) {
      return listener.arrived(
          {bytes.data(), bytes.data() + bytes.size()},
          label.kind == kOffer ? std::make_unique<Request>(*this, label) : nullptr);
    }
    if (label.kind != kData) {
      auto offer = offered_.extract(which);
      if (offer && label.kind == kAccept) post(label.source, std::move(offer.mapped()));
      return;
    }
    const auto found = accepted_.find(which);
    if (found == accepted_.end() || label.number > found->second.into.bytes ||
        bytes.size() > found->second.into.bytes - label.number) {
      fail(Errc::invalid_argument, "refused bytes from PE {} that were not asked for",
           label.source);
    }
    std::copy_n(bytes.data(), bytes.size(), found->second.into.begin + label.number);
    found->second.missing -= bytes.size();
    if (found->second.missing == 0) accepted_.extract(found);
  }

  std::shared_ptr<Inboxes> inboxes_;
  std::map<int, std::deque<Outgoing>> backlog_;  ///< For the peers whose inboxes were full.
  std::map<Rendezvous, Outgoing> offered_;
  std::map<Rendezvous, Incoming> accepted_;
  uint64_t last_offer_ = 0;
};

}  // namespace

std::unique_ptr<MessageChannel> open_shm_channel(std::shared_ptr<Inboxes> inboxes) {
  return std::make_unique<ShmChannel>(std::move(inboxes));
}

Provider shm_provider() {
  return {
      .name = "shm",
      .protocol = kWireVersion,
      .version = [](const Settings&) { return std::string("shared memory"); },
      .needs_interfaces = [] { return false; },
      .describe =
          [](const NicSelection& devices) { return "it uses shared memory, as " + devices.why; },
      .why_no_gpu_direct = "it goes through shared memory",
      .open =
          [](const TransportConfig& config) {
            return open_am_transport(open_shm_channel(config.inboxes), config);
          },
      .one_sided = false};
}

}  // namespace oneside::network
