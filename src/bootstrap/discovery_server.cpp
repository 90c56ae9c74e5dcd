#include <map>
#include <set>

#include "bootstrap/node_discovery.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kLookInterval = 500ms;
/// Short, since the one who is called may be the caller, behind a router.
constexpr Seconds kRivalTime = 100ms;

class DiscoveryServer final : public NodeDiscovery {
 public:
  DiscoveryServer(const BootstrapInfo& bootstrap_info, const RendezvousConfig& rendezvous,
                  Seconds timeout)
      : bootstrap_info_(bootstrap_info),
        rendezvous_(rendezvous),
        timeout_(timeout),
        homes_(bootstrap_info.n_pes) {
    open_doors();
  }

  Deadline watch(std::vector<pollfd>& events) const override {
    for (const AuthListener& doorway : doorways_) doorway.watch(events);
    return next_look_;
  }

  std::optional<Result> advance(std::span<const int> here) override {
    if (next_look_.passed()) doorways_.empty() ? open_doors() : look_for_rival();
    if (const BootstrapStatus clash = enter({rendezvous_.here, {}}, here)) throw Error(*clash);
    hear_reports();
    if (failure_) throw Error(*failure_);
    if (entered_ < bootstrap_info_.n_pes) return std::nullopt;
    doorways_.clear();
    JobLayout layout = lay_out();
    NodeTree tree(bootstrap_info_, rendezvous_, layout, {});
    return Result{std::move(layout), std::move(tree)};
  }

  Error call_roll(std::span<const int> here) override {
    enter({rendezvous_.here, {}}, here);
    return missing();
  }

  void pass_on(const Error& error) override {
    failure_ = error;
    told_.insert(rendezvous_.here.id);
    const Deadline deadline =
        Deadline::after(2 * report_interval(bootstrap_info_.n_pes) + Seconds(0.5));
    const auto is_told = [&](const auto& entry) { return told_.contains(entry.first); };
    while (!doorways_.empty() && !deadline.passed() && !std::ranges::all_of(sites_, is_told)) {
      std::vector<pollfd> events;
      watch(events);
      if (deadline.wait(events)) hear_reports();
    }
  }

 private:
  void open_doors() {
    std::set<IpAddress> addresses;
    for (const std::string& host : rendezvous_.root_hosts) {
      for (const IpAddress& named : resolve(host)) {
        const std::optional<IpAddress> source = is_loopback(named) ? named : source_toward(named);
        if (!source) continue;
        const bool own = is_loopback(named) || !interface_with(named).empty();
        addresses.insert(own ? named : *source);
        for (const uint16_t port : ports_of(bootstrap_info_.token)) {
          if (!own && !rendezvous_.root_id) elsewhere_.push_back({named, port});
        }
      }
    }
    // Many systems give their own name a loopback address, which tells nothing of the others' way.
    const bool untold = addresses.empty() ? rendezvous_.root_id.has_value()
                                          : std::ranges::all_of(addresses, is_loopback);
    if (untold || !rendezvous_.interfaces.empty()) {
      for (const IpAddress& address : chosen_addresses(rendezvous_)) addresses.insert(address);
    }
    // A cluster's name for a node may come later than its processes.
    next_look_ =
        addresses.empty() || !elsewhere_.empty() ? Deadline::after(kLookInterval) : Deadline();
    for (const IpAddress& address : addresses) listen(address);
    if (!addresses.empty() && doorways_.empty()) fail_errno("listen for the job's other nodes");
  }

  /// The root's name leads away from this node: back to it, or to another that has PE 0 too.
  void look_for_rival() {
    const PeerInfo who{bootstrap_info_.pe, bootstrap_info_.n_pes, 0,
                       static_cast<int32_t>(Reason::report)};
    const Dialled call = dial(bootstrap_info_.token, elsewhere_, who, Deadline::after(kRivalTime));
    next_look_ = Deadline::after(kLookInterval);
    if (!call.socket) return;
    NodeReport{{{rendezvous_.here, {}}, 0}, {0}, {}}.send(call.socket);
    BootstrapStatus answer;
    receive_outcome(call.socket, answer, Deadline::after(kAnswer));
    throw rank_taken(0);
  }

  void listen(const IpAddress& address) {
    for (const uint16_t port : ports_of(bootstrap_info_.token)) {
      if (auto doorway = AuthListener::open(bootstrap_info_.token, {address, port})) {
        doorways_.push_back(std::move(*doorway));
        doors_ += (doors_.empty() ? "" : " or ") + TcpEnd{address, port}.spelling();
        return;
      }
    }
  }

  void hear_reports() {
    for (AuthListener& doorway : doorways_) {
      for (const auto& [socket, who] : doorway.admit()) {
        NodeReport report;
        if (who.purpose != static_cast<int32_t>(Reason::report) || !report.receive(socket))
          continue;
        const BootstrapStatus refusal = failure_ ? BootstrapStatus() : consider(who, report);
        send_outcome(socket, refusal ? refusal : failure_);
        if (failure_) told_.insert(report.head.site.node.id);
      }
    }
  }

  /// Returns why that node alone is turned away, if it is.
  BootstrapStatus consider(const PeerInfo& who, const NodeReport& report) {
    const Error other_count =
        counts_differ(bootstrap_info_.pe, bootstrap_info_.n_pes, who.pe, who.n_pes);
    const auto [least, most] = std::ranges::minmax(report.pes);
    if (least < 0 || most >= bootstrap_info_.n_pes) return other_count;
    if (BootstrapStatus clash = enter(report.head.site, report.pes)) {
      failure_ = std::move(clash);  // There is no telling which of the two belongs to the job.
    } else if (who.n_pes != bootstrap_info_.n_pes) {
      failure_ = other_count;
    } else if (report.failure) {
      failure_ = report.failure;
    } else if (report.head.out_of_time != 0) {
      failure_ = entered_ < bootstrap_info_.n_pes ? missing() : Error(Errc::timeout, kLate);
    }
    return {};
  }

  /// Enters all of `pes`, or none if one of them is another node's.
  BootstrapStatus enter(const JobLayout::NodeInfo& site, std::span<const int> pes) {
    for (const int pe : pes) {
      if (homes_[pe] != nullptr && homes_[pe]->node.id != site.node.id) return rank_taken(pe);
    }
    const JobLayout::NodeInfo* const home = &(sites_[site.node.id] = site);
    for (const int pe : pes) entered_ += std::exchange(homes_[pe], home) == nullptr ? 1 : 0;
    return {};
  }

  Error missing() const {
    std::vector<int> pes;
    for (int pe = 0; pe < bootstrap_info_.n_pes; ++pe) {
      if (homes_[pe] == nullptr) pes.push_back(pe);
    }
    const std::string_view name = rendezvous_.here.name();
    return not_come(
        pes, bootstrap_info_.n_pes, timeout_,
        doors_.empty()
            ? fmt::format(", or could not reach {}, which finds no way to MASTER_ADDR", name)
            : fmt::format(", or could not reach {} at {}", name, doors_));
  }

  JobLayout lay_out() const {
    JobLayout layout;
    std::map<const JobLayout::NodeInfo*, int> numbers;
    for (const JobLayout::NodeInfo* const home : homes_) {
      const auto [entry, is_new] = numbers.try_emplace(home, layout.n_nodes());
      if (is_new) layout.sites.push_back(*home);
      layout.node_of.push_back(entry->second);
    }
    layout.root = layout.node_of[bootstrap_info_.pe];
    return layout;
  }

  static constexpr const char* kLate =
      "the last PE called init just as time ran out; ONESIDE_INIT_TIMEOUT allows more";

  const BootstrapInfo& bootstrap_info_;
  const RendezvousConfig& rendezvous_;
  Seconds timeout_;
  std::vector<AuthListener> doorways_;
  std::string doors_;              ///< For people.
  std::vector<TcpEnd> elsewhere_;  ///< Where the others call, if that is no address of this node.
  Deadline next_look_;
  std::map<NodeId, JobLayout::NodeInfo> sites_;
  std::vector<const JobLayout::NodeInfo*> homes_;  ///< By PE; null for one that has not come.
  int entered_ = 0;
  BootstrapStatus failure_;
  std::set<NodeId> told_;  ///< Of the failure.
};

}  // namespace

std::unique_ptr<NodeDiscovery> NodeDiscovery::as_root(const BootstrapInfo& bootstrap_info,
                                                      const RendezvousConfig& rendezvous,
                                                      Seconds timeout) {
  return std::make_unique<DiscoveryServer>(bootstrap_info, rendezvous, timeout);
}

}  // namespace oneside
