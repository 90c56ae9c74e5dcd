#pragma once

#include <poll.h>

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "chaos.hpp"
#include "file.hpp"
#include "packet.hpp"

namespace soft_nic {

/// A queue pair's number is that of its process in the job, and then this many bits.
constexpr unsigned kLocalQpBits = 14;

/// An ordered stream of packets between two processes' NICs, which may be the same.
class Link {
 public:
  Link() = default;
  explicit Link(File socket) : socket_(std::move(socket)) {}

  bool closed() const { return socket_.get() < 0; }
  /// Whether senders that can wait should.
  bool congested() const { return out_.size() > size_t{4} * kPacketBytes; }
  void send(Header header, std::string_view payload = {});

 private:
  friend class Fabric;
  void flush();
  void fill();

  File socket_;
  std::string in_, out_;
};

/// This process's place on the job's network, which is Unix sockets in the job's directory.
class Fabric {
 public:
  Fabric();

  /// From 1; no other live process of the job has it.
  uint32_t process() const { return process_; }
  /// A link to the process that would have that queue pair; closed if there is none.
  std::shared_ptr<Link> link_to(uint32_t qp_number);

  /// Sleeps until a link can move, or for `limit`. It alone may be called without the NIC's lock.
  void wait(Microseconds limit);
  /// Delivers what the last wait found.
  void receive(const std::function<void(Packet)>& deliver);
  void flush();
  /// For a forked child, whose copies would make its parent seem alive.
  void close_all();

  /// Calls `action` while no other process does so for that device.
  void exclusively(int device, const std::function<void()>& action) const;

 private:
  File locks_;
  uint32_t process_ = 0;
  File listener_;
  std::vector<std::shared_ptr<Link>> links_;
  std::map<uint32_t, std::shared_ptr<Link>> opened_;
  std::vector<pollfd> polled_;  ///< The listener, and then the links as of the last flush.
};

}  // namespace soft_nic
