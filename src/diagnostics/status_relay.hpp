#pragma once

#include <optional>
#include <string>

#include "bootstrap/bootstrap.hpp"
#include "diagnostics/status_message.hpp"
#include "diagnostics/status_table.hpp"
#include "platform/mapping.hpp"

namespace oneside {

/// For a PE that leaves in good order to let the other nodes know, which else take it for lost.
inline constexpr Seconds kFarewellTime{2};

/// Keeps the bulletins of a job's nodes alike, by passing news along the tree of nodes.
///
/// Every PE of a node holds its lines, and whichever comes by does the work. So a PE that is
/// stopped or gone holds nothing up, and a line closes only with the node's last PE. Any thread
/// may call any method.
class StatusRelay {
 public:
  /// Collective over the node.
  StatusRelay(Bootstrap& bootstrap, StatusTable& bulletin, Seconds patience);

  /// Takes in what has come and sends what is due, unless another is at it.
  void pump();
  /// Also waits, until the deadline at most, for the neighbours' nodes to have got it.
  void flush(Deadline deadline);

  /// The line that says which neighbour has stopped answering, if one has.
  std::optional<std::string> lost_contact() const;
  /// Whether other nodes reach each other only through this one.
  bool is_a_bridge() const;

  /// Has the job choose among the conclusions that its nodes have come to. Returns once the
  /// bulletin has the one that stands, or the root has failed to answer.
  void arbitrate(AbortReason claim);

  void announce_report();

  /// How often each PE's state is sent. It grows with the job, so a line's traffic does not.
  Clock::duration period() const;

 private:
  struct Shared;
  /// What is to be sent on each line.
  using Outbox = std::vector<std::vector<StatusMessage>>;

  bool try_pump();
  bool is_open(size_t line) const;
  void take_in(size_t line, Outbox& outbox);
  void post_own_pes(Outbox& outbox);
  void post_verdicts(Outbox& outbox);
  void send(size_t line, std::span<const StatusMessage> dispatches) const;
  Shared& shared() const { return *reinterpret_cast<Shared*>(memory_.data()); }

  StatusTable& bulletin_;
  Seconds patience_;
  JobLayout layout_;
  std::vector<int> own_pes_;
  bool has_parent_;
  std::vector<Bootstrap::ControlConnection> lines_;
  Mapping memory_;
};

}  // namespace oneside
