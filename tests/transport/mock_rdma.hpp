#pragma once

#include <gtest/gtest.h>
#include <sys/eventfd.h>

#include <cstring>
#include <deque>
#include <map>
#include <span>

#include "platform/descriptor.hpp"
#include "transport/transport.hpp"

namespace oneside::testing {

/// A mock of a NIC that only writes and reads host memory, between threads. It reaches a peer by
/// the keys that it was given alone, and does so late, and last first between fences.
class MockRdma final : public network::Transport {
 public:
  using Channel = network::Channel;
  using Done = network::Done;

  Capabilities capabilities() const override { return {}; }
  network::Blob address() const override { return {}; }
  void connect(Blobs /*addresses*/) override {}

  std::unique_ptr<network::Registration> register_memory(network::Extent extent,
                                                         bool /*symmetric*/) const override {
    return std::make_unique<Region>(extent);
  }
  void attach(network::Registration& /*registration*/) override {}
  void detach(network::Registration& /*registration*/) override {}
  void add_remote_keys(network::SegmentOffset start, const Blobs& keys) override {
    for (int pe = 0; pe < std::ssize(keys); ++pe)
      std::memcpy(&regions_[{pe, start}], keys[pe].data(), sizeof(network::Extent));
  }
  bool moves_in_place(int /*pe*/, network::Location /*location*/, size_t /*bytes*/) override {
    return false;
  }

  void put(Channel /*channel*/, network::RemoteAddress to, network::Payload payload,
           Done done) override {
    auto write = [this, to, source = std::make_shared<network::Payload>(std::move(payload)), done] {
      for_each_piece(to, source->bytes, [&](char* remote, size_t at, size_t bytes) {
        std::memcpy(remote, source->from.address + at, bytes);
      });
    };
    work_.insert(work_.begin() + static_cast<ptrdiff_t>(ordered_), std::move(write));
  }
  void get(Channel /*channel*/, network::Location to, network::RemoteAddress from, size_t bytes,
           Done done) override {
    add_in_order([=, this, done = std::move(done)] {
      for_each_piece(from, bytes, [&](const char* remote, size_t at, size_t size) {
        std::memcpy(to.address + at, remote, size);
      });
    });
  }
  void atomic(Channel, const Atomic&, network::RemoteAddress, Done, uint64_t*) override {
    ADD_FAILURE() << "it has no atomics";
  }
  void send(Channel, int, network::Message, Done) override {
    ADD_FAILURE() << "it has no messages";
  }
  void fence(Channel /*channel*/) override { ordered_ = work_.size(); }
  void flush(Channel /*channel*/, Done done) override {
    add_in_order([done = std::move(done)] {});
  }

  void start_queued() override { ::eventfd_write(bell_.get(), 1); }
  bool progress(Listener& /*listener*/) override {
    if (work_.empty()) return false;
    if (++turns_ % 4 != 0) return true;
    const std::function<void()> next = std::move(work_.front());
    work_.pop_front();
    if (ordered_ != 0) --ordered_;
    next();
    return true;
  }
  bool is_full() const override { return false; }
  bool is_idle() const override { return work_.empty(); }
  int prepare_to_sleep() override {
    eventfd_t count = 0;
    ::eventfd_read(bell_.get(), &count);
    return work_.empty() ? bell_.get() : -1;
  }
  void close() override { work_.clear(); }

 private:
  struct Region final : network::Registration {
    explicit Region(network::Extent memory) : extent(memory) {}
    network::Blob remote_key() const override {
      const auto bytes = std::as_bytes(std::span(&extent, 1));
      return {bytes.begin(), bytes.end()};
    }
    network::Extent extent;
  };

  void add_in_order(std::function<void()> work) {
    work_.push_back(std::move(work));
    ordered_ = work_.size();
  }

  /// Calls `move(remote, offset, size)` for the part of the bytes in each region.
  template <class Move>
  void for_each_piece(network::RemoteAddress first, size_t bytes, Move move) {
    for (size_t at = 0; at < bytes;) {
      const auto& [key, region] = *std::prev(regions_.upper_bound({first.pe, first.offset + at}));
      const size_t within = first.offset + at - key.second;
      ASSERT_TRUE(key.first == first.pe && within < region.bytes) << "no key covers it";
      const size_t size = std::min(bytes - at, region.bytes - within);
      move(region.begin + within, at, size);
      at += size;
    }
  }

  std::map<std::pair<int, network::SegmentOffset>, network::Extent> regions_;
  std::deque<std::function<void()>> work_;
  size_t ordered_ = 0;  ///< How much of that a new put may not pass.
  unsigned turns_ = 0;
  Descriptor bell_{::eventfd(0, EFD_NONBLOCK)};
};

}  // namespace oneside::testing
