// A Nic over a FabricEndpoint. It assumes no order: every write completes only when it is placed.

#include "transport/libfabric/libfabric_nic.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "platform/error.hpp"
#include "platform/log.hpp"
#include "transport/libfabric/endpoint.hpp"

namespace oneside::network {
namespace {

class LibfabricNic final : public Nic {
 public:
  LibfabricNic(const FabricChoice& choice, const std::string& device, const TransportConfig& config)
      : my_pe_(config.my_pe),
        debug_memory_(!config.settings.debug              ? nullptr
                      : config.memory.copies() != nullptr ? "GPU"
                                                          : "host"),
        endpoint_(choice, device, config),
        properties_(endpoint_.properties()),
        region_(
            endpoint_.register_memory({buffers_.data(), buffers_.size()}, false, Access::none)) {
    properties_.most_inline_bytes = kInlineBytes;
    for (size_t i = 0; i < kSlots; ++i) {
      slots_[i].buffer = buffers_.data() + kReceives * kMostSendBytes + i * kInlineBytes;
      free_.push_back(&slots_[i]);
    }
    for (size_t i = 0; i < kReceives; ++i) {
      receives_[i].buffer = buffers_.data() + i * kMostSendBytes;
      unposted_.push_back(&receives_[i]);
    }
    post_receives();
  }
  ~LibfabricNic() override { endpoint_.close(); }

  const Properties& properties() const override { return properties_; }
  Blob address() const override { return endpoint_.address(); }
  void connect(Blobs addresses) override { addresses_ = std::move(addresses); }
  std::unique_ptr<MemoryRegion> register_memory(Extent extent, bool on_gpu,
                                                Access access) const override {
    return endpoint_.register_memory(extent, on_gpu, access);
  }

  void post(const Work& work, Done done) override {
    Peer& peer = peers_[work.pe];
    ++outstanding_;
    if (peer.waiting.empty() && try_start(peer, work, done)) return;
    Waiting& waiting = peer.waiting.emplace_back(Waiting{work, std::move(done), {}});
    if (work.region == nullptr) {
      waiting.copy.assign(work.local.begin, work.local.begin + work.local.bytes);
      waiting.work.local.begin = waiting.copy.data();
    }
    if (peer.waiting.size() > 1) return;
    held_up_.push_back(&peer);
    endpoint_.wake();  // Nothing will tell a proxy that is asleep when to try again.
  }
  void start_queued() override {}

  bool progress(Listener& listener) override {
    bool worked = take_completions(listener);
    for (const auto& [slot, error] : std::exchange(refused_, {})) {
      fail_work(*slot, error, listener);
      worked = true;
    }
    post_receives();
    std::erase_if(held_up_, [&](Peer* peer) {
      std::deque<Waiting>& waiting = peer->waiting;
      for (; !waiting.empty() && try_start(*peer, waiting[0].work, waiting[0].done); worked = true)
        waiting.pop_front();
      return waiting.empty();
    });
    return worked;
  }
  size_t outstanding() const override { return outstanding_; }
  int prepare_to_sleep() override {
    if (!refused_.empty()) return kBusy;
    const int answer = endpoint_.prepare_to_sleep();
    return answer == kBusy || (held_up_.empty() && unposted_.empty()) ? answer : kNoWakeUp;
  }

  void close() override {
    endpoint_.close();
    held_up_.clear();
    peers_.clear();
    for (Slot& slot : slots_) slot.done.reset();
  }

 private:
  static constexpr size_t kSlots = 1024;
  /// So that a peer that has stopped holds up no other.
  static constexpr size_t kMostSlotsForAPeer = kSlots / 4;
  static constexpr size_t kInlineBytes = 256;
  /// The provider keeps what comes while all are in use.
  static constexpr size_t kReceives = 16;
  static constexpr size_t kBufferBytes = kReceives * kMostSendBytes + kSlots * kInlineBytes;

  /// An operation that the provider has.
  struct Slot {
    fi_context2 context;  ///< First, as completions point to it.
    char* buffer;
    int pe;
    Done done;
  };
  struct Waiting {
    Work work;
    Done done;
    Bytes copy;
  };
  struct Peer {
    fi_addr_t name = FI_ADDR_NOTAVAIL;
    size_t slots = 0;
    std::deque<Waiting> waiting;
  };

  bool is_receive(const Slot* slot) const {
    return address_of(slot) - address_of(receives_.data()) < sizeof receives_;
  }

  void post_receives() {
    for (; !unposted_.empty(); unposted_.pop_back()) {
      Slot& slot = *unposted_.back();
      const ssize_t status = fi_recv(endpoint_.get(), slot.buffer, kMostSendBytes,
                                     region_->descriptor(), FI_ADDR_UNSPEC, &slot);
      if (status == -FI_EAGAIN) return;
      endpoint_.check(status, "post a receive");
    }
  }

  /// Takes `done` unless there is no room now.
  bool try_start(Peer& peer, const Work& work, Done& done) {
    if (free_.empty() || peer.slots == kMostSlotsForAPeer) return false;
    Slot& slot = *free_.back();
    ssize_t status = peer.name == FI_ADDR_NOTAVAIL ? insert(work.pe, peer.name) : 0;
    if (status >= 0) status = start(peer.name, work, slot);
    if (status == -FI_EAGAIN) return false;
    free_.pop_back();
    ++peer.slots;
    slot.pe = work.pe;
    slot.done = std::move(done);
    if (status < 0) {
      refused_.emplace_back(&slot, static_cast<int>(-status));
      endpoint_.wake();
    }
    return true;
  }

  int insert(int pe, fi_addr_t& name) {
    if (debug_memory_ != nullptr) {
      say(fmt::format("PE {}: connects to PE {} over {}, for {} memory", my_pe_, pe,
                      properties_.name, debug_memory_));
    }
    return endpoint_.insert(addresses_[pe], name);
  }

  ssize_t start(fi_addr_t peer, const Work& work, Slot& slot) {
    iovec local{work.local.begin, work.local.bytes};
    const auto* region = static_cast<const FabricEndpoint::Region*>(work.region);
    if (region == nullptr) {
      // Not every provider can inject a write, nor report that write's delivery.
      std::copy_n(work.local.begin, work.local.bytes, slot.buffer);
      local.iov_base = slot.buffer;
      region = region_.get();
    }
    void* descriptor = region->descriptor();
    if (work.opcode == Opcode::send) {
      const fi_msg message{&local, &descriptor, 1, peer, &slot, 0};
      return fi_sendmsg(endpoint_.get(), &message, FI_COMPLETION | FI_TRANSMIT_COMPLETE);
    }
    const fi_rma_iov remote{work.remote.address, work.local.bytes, work.remote.key};
    const fi_msg_rma transfer{&local, &descriptor, 1, peer, &remote, 1, &slot, 0};
    return work.opcode == Opcode::read
               ? fi_readmsg(endpoint_.get(), &transfer, FI_COMPLETION)
               : fi_writemsg(endpoint_.get(), &transfer, FI_COMPLETION | FI_DELIVERY_COMPLETE);
  }

  bool take_completions(Listener& listener) {
    std::array<fi_cq_msg_entry, 64> entries;
    const ssize_t count = fi_cq_read(endpoint_.completions(), entries.data(), entries.size());
    if (count == -FI_EAGAIN) return false;
    if (count == -FI_EAVAIL) {
      take_error(listener);
      return true;
    }
    endpoint_.check(count, "read completions");
    for (const fi_cq_msg_entry& entry : std::span(entries.data(), count)) {
      auto* const slot = static_cast<Slot*>(entry.op_context);
      if (!is_receive(slot)) {
        retire(*slot);
        continue;
      }
      unposted_.push_back(slot);
      listener.received({slot->buffer, entry.len});
    }
    return true;
  }

  void take_error(Listener& listener) {
    Extended<fi_cq_err_entry> entry;
    const ssize_t count = fi_cq_readerr(endpoint_.completions(), &entry.known, 0);
    if (count == -FI_EAGAIN) return;
    endpoint_.check(count, "read an error");
    auto* const slot = static_cast<Slot*>(entry.known.op_context);
    if (slot == nullptr) return endpoint_.check(-entry.known.err, "go on");
    // A sender has gone in the middle of a message, or a stranger's was too long.
    if (is_receive(slot)) return unposted_.push_back(slot);
    fail_work(*slot, entry.known.err, listener);
  }

  void fail_work(Slot& slot, int error, Listener& listener) {
    listener.failed(slot.pe, fmt::format("{} says \"{}\"; unless that PE has ended, run `oneside "
                                         "doctor` on both nodes, or set FI_LOG_LEVEL=warn",
                                         properties_.name, libfabric().strerror(error)));
    retire(slot);
  }

  void retire(Slot& slot) {
    --peers_[slot.pe].slots;
    --outstanding_;
    free_.push_back(&slot);
    slot.done.reset();
  }

  int my_pe_;
  const char* debug_memory_;  ///< Null unless connections are to be told of.
  // The endpoint may use these three until it has gone.
  Mapping buffers_{create_memory_file("oneside-libfabric", kBufferBytes), kBufferBytes};
  std::array<Slot, kSlots> slots_{};
  std::array<Slot, kReceives> receives_{};
  FabricEndpoint endpoint_;
  Properties properties_;
  std::unique_ptr<FabricEndpoint::Region> region_;
  Blobs addresses_;
  std::unordered_map<int, Peer> peers_;
  std::vector<Peer*> held_up_;
  std::vector<Slot*> free_;
  std::vector<Slot*> unposted_;
  std::vector<std::pair<Slot*, int>> refused_;
  size_t outstanding_ = 0;
};

}  // namespace

std::unique_ptr<Nic> open_libfabric_nic(const FabricChoice& choice, const std::string& device,
                                        const TransportConfig& config) {
  return std::make_unique<LibfabricNic>(choice, device, config);
}

}  // namespace oneside::network
