#include "bootstrap/node_discovery.hpp"
#include "bootstrap/tcp.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

/// Long enough for a lost SYN to be sent again, and less than a PE waits for its local leader.
constexpr Seconds kConnectTimeout = 1500ms;
/// The root stops listening before the tree has grown to every node. This counts from the first
/// report that could find it so.
constexpr Seconds kTreeTimeout = 8s;
constexpr Seconds kFirstPause = 2ms;

class DiscoveryClient final : public NodeDiscovery {
 public:
  DiscoveryClient(const BootstrapInfo& info, const RendezvousConfig& rendezvous, Seconds timeout)
      : info_(info), rendezvous_(rendezvous), timeout_(timeout) {
    report_.head.node_info.node = rendezvous.here;
    if (rendezvous.root_hosts.empty()) {
      fail(Errc::invalid_argument,
           "the job's root node has no usable network interface; see "
           "ONESIDE_SOCKET_INTERFACE there");
    }
  }

  Deadline watch(std::vector<pollfd>& events) const override {
    if (listener_) listener_->watch(events);
    return next_report_;
  }

  std::optional<Result> advance(std::span<const int> here) override {
    if (auto result = accept_parent()) return result;
    if (!std::ranges::equal(here, report_.pes)) {
      report_.pes.assign(here.begin(), here.end());
      // Others are likely to follow at once.
      next_report_ = next_report_.or_sooner(Deadline::after(kFirstPause));
    }
    if (!next_report_.passed()) return std::nullopt;
    if (const BootstrapStatus failure = report()) throw Error(*failure);
    if (root_lost_.passed()) {
      fail(Errc::peer_lost, "the job's root node, at {}, has gone during init",
           root_endpoints_[0].to_string());
    }
    pause_ = std::min(pause_ * 1.5, report_interval(info_.n_pes));
    next_report_ = Deadline::after(listener_ ? report_interval(info_.n_pes) : pause_);
    return std::nullopt;
  }

  Error timeout_error(std::span<const int> here) override {
    report_.pes.assign(here.begin(), here.end());
    report_.head.timed_out = 1;
    if (const BootstrapStatus failure = report()) return *failure;
    done_ = true;
    std::string hosts;
    for (const std::string& host : rendezvous_.root_hosts)
      hosts += (hosts.empty() ? "" : " or ") + host;
    const auto [first, second, third] = ports_of(info_.credentials);
    return {Errc::timeout,
            fmt::format("the job's root node has not answered at {}, on port {}, {} or {}, "
                        "within {:g} s; see that a PE there calls init and that {} can reach it, "
                        "or choose another network with ONESIDE_SOCKET_INTERFACE",
                        hosts, first, second, third, timeout_.count(), rendezvous_.here.name())};
  }

  void propagate(const Error& error) override {
    report_.failure = error;
    if (!done_) report();
  }

 private:
  /// Returns the root's reply, if that is a failure.
  BootstrapStatus report() {
    if (!listener_) root_endpoints_ = root_endpoints();
    const PeerInfo peer{info_.pe, info_.n_pes, 0, static_cast<int32_t>(ConnectPurpose::report)};
    const TcpConnectResult connection =
        connect_tcp(info_.credentials, root_endpoints_, peer, Deadline::after(kConnectTimeout));
    if (connection.socket && !listener_) {
      root_endpoints_ = {connection.to};
      open_listener(local_endpoint(connection.socket).address);
    }
    if (listener_ && (connection.socket || connection.unanswered))
      root_lost_ = Deadline::after(report_interval(info_.n_pes) + kTreeTimeout);
    BootstrapStatus reply;
    if (report_.send(connection.socket))
      receive_status(connection.socket, reply, Deadline::after(kReplyTimeout));
    done_ = reply.has_value();
    return reply;
  }

  /// Looked up each time: a cluster's name for a node may come later than its processes.
  std::vector<TcpEndpoint> root_endpoints() const {
    std::vector<TcpEndpoint> endpoints;
    for (const std::string& host : rendezvous_.root_hosts) {
      for (const IpAddress& address : resolve(host)) {
        for (const uint16_t port : ports_of(info_.credentials))
          endpoints.push_back({address, port});
      }
    }
    return endpoints;
  }

  /// On the interface that leads to the root, unless ONESIDE_SOCKET_INTERFACE chooses others.
  void open_listener(IpAddress address) {
    if (!rendezvous_.interfaces.empty()) {
      const std::vector<IpAddress> chosen = chosen_addresses(rendezvous_);
      if (std::ranges::count(chosen, address) == 0) address = chosen[0];
    }
    listener_ = AuthListener::open(info_.credentials, {address, 0});
    if (!listener_) fail_errno("listen for the job's other nodes");
    report_.head.node_info.endpoint = {address, listener_->port()};
  }

  std::optional<Result> accept_parent() {
    if (!listener_) return std::nullopt;
    for (auto& [socket, peer] : listener_->accept_ready()) {
      if (peer.purpose == static_cast<int32_t>(ConnectPurpose::control)) {
        control_ = std::move(socket);
        next_report_ = Deadline::after(kReplyTimeout);
        continue;
      }
      JobLayout layout;
      if (!control_ || !layout.receive(socket, info_.n_pes, Deadline::after(kTreeTimeout)))
        continue;
      done_ = true;
      NodeTree tree(info_, rendezvous_, layout, {std::move(control_), std::move(socket)});
      return Result{std::move(layout), std::move(tree)};
    }
    return std::nullopt;
  }

  const BootstrapInfo& info_;
  const RendezvousConfig& rendezvous_;
  Seconds timeout_;
  NodeReport report_;
  std::vector<TcpEndpoint> root_endpoints_;
  std::optional<AuthListener> listener_;  ///< Once the root has been found.
  Socket control_;
  Seconds pause_ = kFirstPause;
  Deadline next_report_ = Deadline::after(kFirstPause);
  Deadline root_lost_;
  bool done_ = false;  ///< There is nothing more to tell the root.
};

}  // namespace

std::unique_ptr<NodeDiscovery> NodeDiscovery::make_client(const BootstrapInfo& info,
                                                          const RendezvousConfig& rendezvous,
                                                          Seconds timeout) {
  return std::make_unique<DiscoveryClient>(info, rendezvous, timeout);
}

}  // namespace oneside
