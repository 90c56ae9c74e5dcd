#pragma once

#include <memory>

#include "bootstrap/auth_listener.hpp"
#include "bootstrap/status.hpp"
#include "bootstrap/tree.hpp"

// How nodes discover each other. Each reports its PEs to the root periodically, over a connection
// that lasts only for the report. Once the root has heard of every PE it lays the nodes out as a
// tree, and each connects to its children.

namespace oneside {

/// Why one node of a job connects to another.
enum class ConnectPurpose : int32_t {
  report,   ///< To tell the root which PEs it has.
  control,  ///< A parent's first connection, the control connection.
  data,     ///< Its second, which begins with the layout.
};

/// One node's side of that, run by its local leader.
class NodeDiscovery {
 public:
  struct Result {
    JobLayout layout;
    NodeTree tree;
  };

  // Both keep references to their arguments.
  static std::unique_ptr<NodeDiscovery> make_server(const BootstrapInfo& info,
                                                    const RendezvousConfig& rendezvous,
                                                    Seconds timeout);
  static std::unique_ptr<NodeDiscovery> make_client(const BootstrapInfo& info,
                                                    const RendezvousConfig& rendezvous,
                                                    Seconds timeout);
  virtual ~NodeDiscovery() = default;

  /// Appends the events after which advance() has work, and returns when it has some anyway.
  virtual Deadline watch(std::vector<pollfd>& events) const = 0;

  /// `here` are this node's PEs so far, ascending. Gives the result once every PE has arrived, and
  /// throws if they never will.
  virtual std::optional<Result> advance(std::span<const int> here) = 0;

  /// The error that lists the PEs that have not arrived, as time has run out.
  virtual Error timeout_error(std::span<const int> here) = 0;

  /// Tells the other nodes, as far as they can be reached, unless it came from them.
  virtual void propagate(const Error& error) = 0;
};

/// What a node tells the root, which replies with a BootstrapStatus.
struct NodeReport {
  struct Head {
    JobLayout::NodeInfo node_info;
    uint16_t timed_out;
  };
  Head head{};
  std::vector<int> pes;
  BootstrapStatus failure;

  bool send(const Socket& socket) const;
  bool receive(const Socket& socket);
};

/// This node's addresses on the interfaces that the rendezvous allows. Throws if there is none.
std::vector<IpAddress> chosen_addresses(const RendezvousConfig& rendezvous);

/// The root listens on the first of these that is free. They are below those that Linux hands out.
std::array<uint16_t, 3> ports_of(const JobCredentials& credentials);

/// The longest that a node waits between reports. It bounds the root's work in a large job.
Seconds report_interval(int n_pes);

}  // namespace oneside
