#pragma once

#include <deque>
#include <map>

#include "receive_queue.hpp"
#include "send_queue.hpp"

namespace soft_nic {

struct QueuePair;

/// Tells the sender of a request that a real NIC would have dropped it, and all its retries.
void ignore(const Packet& request, const std::string& reason);

/// The half of a queue pair that serves its peers.
class Responder {
 public:
  explicit Responder(QueuePair& qp) : qp_(&qp) {}

  void accept_request(Packet request) { requests_.push_back({std::move(request)}); }
  void accept_datagram(Packet datagram);
  bool advance();
  /// Forgets all, but leaves no requester waiting.
  void reset();

 private:
  struct Request : Packet {
    std::optional<Clock::time_point> waiting_since{};
    /// The bytes from here on have been written ahead of their turn.
    uint32_t placed_from = UINT32_MAX;
  };
  /// A response, or for a read all of them. The memory is read when they are sent.
  struct Reply : Packet {
    bool reads() const { return opcode == MLX5_OPCODE_RDMA_READ && syndrome == 0; }
  };

  bool serve_requests();
  /// Whether the request is finished with. Throws Fault.
  bool serve(Request& request);
  bool has_waited(Request& request, Clock::duration limit) const;
  std::string mismatch(const Request& request) const;
  void check_operation(const Request& request) const;
  Span target(const Header& request) const;
  bool place_write(Request& request);
  bool place_next_write();
  std::string apply_atomic(const Request& request);
  void place_send(const Packet& packet);
  void complete_receive(const Packet& packet);
  void fail_receive(uint8_t syndrome);
  /// Fails the queue pair, and returns the syndrome for the requester.
  uint8_t fail_with(const Fault& fault);
  void reply(const Request& request, uint8_t syndrome, std::string payload);
  bool send_replies();
  bool serve_datagrams();
  bool flush_receives();

  QueuePair* qp_;
  std::deque<Request> requests_;
  std::deque<Reply> replies_;
  std::multimap<Clock::time_point, Packet> datagrams_;
  std::optional<Receive> receive_;  ///< For the message that is arriving.
  unsigned unanswered_fetches_ = 0;
  bool established_ = false;
  bool stalled_ = false;  ///< A request was given up, and none may overtake it.
  Gate serving_, reading_;
};

}  // namespace soft_nic
