#include "bootstrap/node_discovery.hpp"
#include "bootstrap/tcp.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

/// Long enough for a lost SYN to be sent again, and less than a guest waits for its host.
constexpr Seconds kDialTime = 1500ms;
/// The root stops listening before the tree has grown to every node.
constexpr Seconds kGrowthTime = 8s;
constexpr Seconds kFirstPause = 2ms;

class DiscoveryClient final : public NodeDiscovery {
 public:
  DiscoveryClient(const BootstrapInfo& bootstrap_info, const RendezvousConfig& rendezvous,
                  Seconds timeout)
      : bootstrap_info_(bootstrap_info), rendezvous_(rendezvous), timeout_(timeout) {
    report_.head.site.node = rendezvous.here;
    if (rendezvous.root_hosts.empty()) {
      fail(Errc::invalid_argument,
           "the node that started the job has no network interface to offer; see "
           "ONESIDE_SOCKET_INTERFACE there");
    }
  }

  Deadline watch(std::vector<pollfd>& events) const override {
    if (doorway_) doorway_->watch(events);
    return next_report_;
  }

  std::optional<Result> advance(std::span<const int> here) override {
    if (auto result = answer_parent()) return result;
    if (!std::ranges::equal(here, report_.pes)) {
      report_.pes.assign(here.begin(), here.end());
      // Others are likely to follow at once.
      next_report_ = next_report_.or_sooner(Deadline::after(kFirstPause));
    }
    if (!next_report_.passed()) return std::nullopt;
    if (const BootstrapStatus failure = report()) throw Error(*failure);
    if (root_lost_.passed()) {
      fail(Errc::peer_lost, "the job's first node, at {}, has gone during init",
           doors_[0].spelling());
    }
    pause_ = std::min(pause_ * 1.5, report_interval(bootstrap_info_.n_pes));
    next_report_ = Deadline::after(doorway_ ? report_interval(bootstrap_info_.n_pes) : pause_);
    return std::nullopt;
  }

  Error call_roll(std::span<const int> here) override {
    report_.pes.assign(here.begin(), here.end());
    report_.head.out_of_time = 1;
    if (const BootstrapStatus failure = report()) return *failure;
    over_ = true;
    std::string hosts;
    for (const std::string& host : rendezvous_.root_hosts)
      hosts += (hosts.empty() ? "" : " or ") + host;
    const auto [first, second, third] = ports_of(bootstrap_info_.token);
    return {Errc::timeout,
            fmt::format("the job's first node has not answered at {}, on port {}, {} or {}, "
                        "within {:g} s; see that a PE there calls init and that {} can reach it, "
                        "or choose another network with ONESIDE_SOCKET_INTERFACE",
                        hosts, first, second, third, timeout_.count(), rendezvous_.here.name())};
  }

  void pass_on(const Error& error) override {
    report_.failure = error;
    if (!over_) report();
  }

 private:
  /// Returns the root's answer, if it gives one and that is a failure.
  BootstrapStatus report() {
    if (!doorway_) doors_ = possible_doors();
    const PeerInfo who{bootstrap_info_.pe, bootstrap_info_.n_pes, 0,
                       static_cast<int32_t>(Reason::report)};
    const Dialled call = dial(bootstrap_info_.token, doors_, who, Deadline::after(kDialTime));
    if (call.socket && !doorway_) {
      doors_ = {call.to};
      open_door(near_end(call.socket).address);
    }
    if (doorway_ && (call.socket || call.unanswered)) root_lost_ = Deadline::after(kGrowthTime);
    BootstrapStatus answer;
    if (report_.send(call.socket)) receive_outcome(call.socket, answer, Deadline::after(kAnswer));
    over_ = answer.has_value();
    return answer;
  }

  /// Looked up each time: a cluster's name for a node may come later than its processes.
  std::vector<TcpEnd> possible_doors() const {
    std::vector<TcpEnd> doors;
    for (const std::string& host : rendezvous_.root_hosts) {
      for (const IpAddress& address : resolve(host)) {
        for (const uint16_t port : ports_of(bootstrap_info_.token))
          doors.push_back({address, port});
      }
    }
    return doors;
  }

  /// On the interface that leads to the root, unless the setting chooses others.
  void open_door(IpAddress address) {
    if (!rendezvous_.interfaces.empty()) {
      const std::vector<IpAddress> chosen = chosen_addresses(rendezvous_);
      if (std::ranges::count(chosen, address) == 0) address = chosen[0];
    }
    doorway_ = AuthListener::open(bootstrap_info_.token, {address, 0});
    if (!doorway_) fail_errno("listen for the job's other nodes");
    report_.head.site.door = {address, doorway_->port()};
  }

  std::optional<Result> answer_parent() {
    if (!doorway_) return std::nullopt;
    for (auto& [socket, who] : doorway_->admit()) {
      if (who.purpose == static_cast<int32_t>(Reason::watch)) {
        line_ = std::move(socket);
        next_report_ = Deadline::after(kAnswer);
        continue;
      }
      JobLayout layout;
      if (!line_ || !layout.receive(socket, bootstrap_info_.n_pes, Deadline::after(kGrowthTime)))
        continue;
      over_ = true;
      NodeTree tree(bootstrap_info_, rendezvous_, layout, {std::move(line_), std::move(socket)});
      return Result{std::move(layout), std::move(tree)};
    }
    return std::nullopt;
  }

  const BootstrapInfo& bootstrap_info_;
  const RendezvousConfig& rendezvous_;
  Seconds timeout_;
  NodeReport report_;
  std::vector<TcpEnd> doors_;
  std::optional<AuthListener> doorway_;  ///< Once the root has been found.
  Socket line_;
  Seconds pause_ = kFirstPause;
  Deadline next_report_ = Deadline::after(kFirstPause);
  Deadline root_lost_;
  bool over_ = false;  ///< There is nothing more to tell the root.
};

}  // namespace

std::unique_ptr<NodeDiscovery> NodeDiscovery::as_branch(const BootstrapInfo& bootstrap_info,
                                                        const RendezvousConfig& rendezvous,
                                                        Seconds timeout) {
  return std::make_unique<DiscoveryClient>(bootstrap_info, rendezvous, timeout);
}

}  // namespace oneside
