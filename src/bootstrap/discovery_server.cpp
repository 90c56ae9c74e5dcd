#include <map>
#include <set>

#include "bootstrap/node_discovery.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kRetryInterval = 500ms;
/// Short, since the address may lead back to this node, through a router.
constexpr Seconds kDuplicateRootTimeout = 100ms;

class DiscoveryServer final : public NodeDiscovery {
 public:
  DiscoveryServer(const BootstrapInfo& info, const RendezvousConfig& rendezvous, Seconds timeout)
      : info_(info), rendezvous_(rendezvous), timeout_(timeout), node_of_(info.n_pes) {
    open_listeners();
  }

  Deadline watch(std::vector<pollfd>& events) const override {
    for (const AuthListener& listener : listeners_) listener.watch(events);
    return next_retry_;
  }

  std::optional<Result> advance(std::span<const int> here) override {
    if (next_retry_.passed()) listeners_.empty() ? open_listeners() : check_for_duplicate_root();
    if (const BootstrapStatus clash = register_pes({rendezvous_.here, {}}, here))
      throw Error(*clash);
    receive_reports();
    if (failure_) throw Error(*failure_);
    if (n_registered_ < info_.n_pes) return std::nullopt;
    listeners_.clear();
    JobLayout layout = make_layout();
    NodeTree tree(info_, rendezvous_, layout, {});
    return Result{std::move(layout), std::move(tree)};
  }

  Error timeout_error(std::span<const int> here) override {
    register_pes({rendezvous_.here, {}}, here);
    return missing();
  }

  void propagate(const Error& error) override {
    failure_ = error;
    notified_.insert(rendezvous_.here.id);
    const Deadline deadline = Deadline::after(2 * report_interval(info_.n_pes) + Seconds(0.5));
    const auto is_notified = [&](const auto& entry) { return notified_.contains(entry.first); };
    while (!listeners_.empty() && !deadline.passed() && !std::ranges::all_of(nodes_, is_notified)) {
      std::vector<pollfd> events;
      watch(events);
      if (deadline.wait(events)) receive_reports();
    }
  }

 private:
  void open_listeners() {
    std::set<IpAddress> addresses;
    for (const std::string& host : rendezvous_.root_hosts) {
      for (const IpAddress& named : resolve(host)) {
        const std::optional<IpAddress> source =
            is_loopback(named) ? named : source_address_for(named);
        if (!source) continue;
        const bool own = is_loopback(named) || !interface_with(named).empty();
        addresses.insert(own ? named : *source);
        for (const uint16_t port : ports_of(info_.credentials)) {
          if (!own && !rendezvous_.root_id) foreign_.push_back({named, port});
        }
      }
    }
    // Many systems give their own name a loopback address, which does not tell how the others reach
    // them.
    const bool no_public_address = addresses.empty() ? rendezvous_.root_id.has_value()
                                                     : std::ranges::all_of(addresses, is_loopback);
    if (no_public_address || !rendezvous_.interfaces.empty()) {
      for (const IpAddress& address : chosen_addresses(rendezvous_)) addresses.insert(address);
    }
    // A cluster's name for a node may come later than its processes.
    next_retry_ =
        addresses.empty() || !foreign_.empty() ? Deadline::after(kRetryInterval) : Deadline();
    for (const IpAddress& address : addresses) listen(address);
    if (!addresses.empty() && listeners_.empty()) fail_errno("listen for the job's other nodes");
  }

  /// The root's name leads away from this node: back to it, or to another that has PE 0 too.
  void check_for_duplicate_root() {
    const PeerInfo peer{info_.pe, info_.n_pes, 0, static_cast<int32_t>(ConnectPurpose::report)};
    const TcpConnectResult connection =
        connect_tcp(info_.credentials, foreign_, peer, Deadline::after(kDuplicateRootTimeout));
    next_retry_ = Deadline::after(kRetryInterval);
    if (!connection.socket) return;
    NodeReport{{{rendezvous_.here, {}}, 0}, {0}, {}}.send(connection.socket);
    BootstrapStatus reply;
    receive_status(connection.socket, reply, Deadline::after(kReplyTimeout));
    throw rank_taken(0);
  }

  void listen(const IpAddress& address) {
    for (const uint16_t port : ports_of(info_.credentials)) {
      if (auto listener = AuthListener::open(info_.credentials, {address, port})) {
        listeners_.push_back(std::move(*listener));
        listening_at_ +=
            (listening_at_.empty() ? "" : " or ") + TcpEndpoint{address, port}.to_string();
        return;
      }
    }
  }

  void receive_reports() {
    for (AuthListener& listener : listeners_) {
      for (const auto& [socket, peer] : listener.accept_ready()) {
        NodeReport report;
        if (peer.purpose != static_cast<int32_t>(ConnectPurpose::report) || !report.receive(socket))
          continue;
        const BootstrapStatus refusal = failure_ ? BootstrapStatus() : handle_report(peer, report);
        send_status(socket, refusal ? refusal : failure_);
        if (failure_) notified_.insert(report.head.node_info.node.id);
      }
    }
  }

  /// Returns why that node alone is rejected, if it is.
  BootstrapStatus handle_report(const PeerInfo& peer, const NodeReport& report) {
    Error other_count = counts_differ(info_.pe, info_.n_pes, peer.pe, peer.n_pes);
    const auto [least, most] = std::ranges::minmax(report.pes);
    if (least < 0 || most >= info_.n_pes) return other_count;
    if (BootstrapStatus clash = register_pes(report.head.node_info, report.pes)) {
      failure_ = std::move(clash);  // There is no telling which of the two belongs to the job.
    } else if (peer.n_pes != info_.n_pes) {
      failure_ = other_count;
    } else if (report.failure) {
      failure_ = report.failure;
    } else if (report.head.timed_out != 0) {
      failure_ = n_registered_ < info_.n_pes ? missing() : Error(Errc::timeout, kLate);
    }
    return {};
  }

  /// Registers all of `pes`, or none if one of them is another node's.
  BootstrapStatus register_pes(const JobLayout::NodeInfo& node_info, std::span<const int> pes) {
    for (const int pe : pes) {
      if (node_of_[pe] != nullptr && node_of_[pe]->node.id != node_info.node.id)
        return rank_taken(pe);
    }
    const JobLayout::NodeInfo* const owner = &(nodes_[node_info.node.id] = node_info);
    for (const int pe : pes) n_registered_ += std::exchange(node_of_[pe], owner) == nullptr ? 1 : 0;
    return {};
  }

  Error missing() const {
    std::vector<int> pes;
    for (int pe = 0; pe < info_.n_pes; ++pe) {
      if (node_of_[pe] == nullptr) pes.push_back(pe);
    }
    const std::string_view name = rendezvous_.here.name();
    return missing_pes(
        pes, info_.n_pes, timeout_,
        listening_at_.empty()
            ? fmt::format(", or could not reach {}, which has no route to MASTER_ADDR", name)
            : fmt::format(", or could not reach {} at {}", name, listening_at_));
  }

  JobLayout make_layout() const {
    JobLayout layout;
    std::map<const JobLayout::NodeInfo*, int> numbers;
    for (const JobLayout::NodeInfo* const owner : node_of_) {
      const auto [entry, is_new] = numbers.try_emplace(owner, layout.n_nodes());
      if (is_new) layout.nodes.push_back(*owner);
      layout.node_of.push_back(entry->second);
    }
    layout.root = layout.node_of[info_.pe];
    return layout;
  }

  static constexpr const char* kLate =
      "the last PE called init just as time ran out; ONESIDE_INIT_TIMEOUT allows more";

  const BootstrapInfo& info_;
  const RendezvousConfig& rendezvous_;
  Seconds timeout_;
  std::vector<AuthListener> listeners_;
  std::string listening_at_;  ///< For people.
  std::vector<TcpEndpoint>
      foreign_;  ///< Where the others connect, if that is not an address of this node.
  Deadline next_retry_;
  std::map<NodeId, JobLayout::NodeInfo> nodes_;
  std::vector<const JobLayout::NodeInfo*> node_of_;  ///< By PE; null for one that has not arrived.
  int n_registered_ = 0;
  BootstrapStatus failure_;
  std::set<NodeId> notified_;  ///< Of the failure.
};

}  // namespace

std::unique_ptr<NodeDiscovery> NodeDiscovery::make_server(const BootstrapInfo& info,
                                                          const RendezvousConfig& rendezvous,
                                                          Seconds timeout) {
  return std::make_unique<DiscoveryServer>(info, rendezvous, timeout);
}

}  // namespace oneside
