#pragma once

#include <optional>
#include <string>

#include "bootstrap/bootstrap.hpp"
#include "diagnostics/status_message.hpp"
#include "diagnostics/status_table.hpp"
#include "platform/mapping.hpp"

namespace oneside {

/// For a PE that leaves in good order to let the other nodes know, which else take it for lost.
inline constexpr Seconds kExitFlushTimeout{2};

/// Keeps the status tables of a job's nodes in step, by relaying updates along the tree of nodes.
///
/// Every PE of a node holds its connections, and whichever polls does the work. So a connection
/// closes only with the node's last PE. While a PE is stopped in the middle of a poll, the others
/// still send the node's own state and its abort, but what arrives waits. Any thread may call any
/// method.
///
/// No update is queued. A node notes which PEs each neighbour has yet to hear of, and sends their
/// state as it then is when there is room. So neither a burst nor a stopped neighbour blocks it.
class StatusRelay {
 public:
  /// Collective over `node`, whose PEs all hold `links`.
  StatusRelay(const JobLayout& layout, LocalGroup& node,
              std::vector<Bootstrap::ControlConnection> links, StatusTable& status_table,
              Seconds peer_timeout);

  /// Receives what has arrived and sends what is due, unless another thread or PE is doing so.
  void poll();
  /// Also waits, until the deadline at most, for the neighbours' nodes to have got it.
  void flush(Deadline deadline);

  /// The message that says which neighbour has stopped answering, if one has.
  std::optional<std::string> lost_contact() const;
  /// Whether other nodes reach each other only through this one.
  bool is_a_bridge() const;

  /// Has the root choose among the abort reasons that the nodes claim. Returns once the status
  /// table has the one that stands, or the root has failed to answer.
  void arbitrate(AbortReason claim);

  void announce_report();

 private:
  struct Shared;
  struct Backlog;
  /// The events that are to be sent on each connection.
  using SendQueues = std::vector<std::vector<StatusMessage>>;

  bool try_poll();
  void send_past_stalled_poll() const;
  bool is_open(size_t link) const;
  /// Returns whether the connection has just closed.
  bool receive(size_t link, SendQueues& queues);
  void post_own_pes();
  void post_job_events(SendQueues& queues);
  void send(size_t link, std::span<const StatusMessage> events);
  void write(size_t link, std::span<const std::byte> stream) const;
  Backlog& backlog(int pe) const;
  Shared& shared() const { return *reinterpret_cast<Shared*>(memory_.data()); }

  StatusTable& status_table_;
  Seconds peer_timeout_;
  JobLayout layout_;
  std::vector<int> own_pes_;
  bool has_parent_;
  std::vector<Bootstrap::ControlConnection> links_;
  Mapping memory_;
};

}  // namespace oneside
