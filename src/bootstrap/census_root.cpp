#include <map>
#include <set>

#include "bootstrap/census.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kLookInterval = 500ms;
/// Short, since the one who is called may be the caller, behind a router.
constexpr Seconds kRivalTime = 100ms;

class Root final : public Census {
 public:
  Root(const Ticket& ticket, const Rendezvous& rendezvous, Seconds timeout)
      : ticket_(ticket), rendezvous_(rendezvous), timeout_(timeout), homes_(ticket.n_pes) {
    open_doors();
  }

  Deadline watch(std::vector<pollfd>& events) const override {
    for (const Doorway& doorway : doorways_) doorway.watch(events);
    return next_look_;
  }

  std::optional<Result> advance(std::span<const int> here) override {
    if (next_look_.passed()) doorways_.empty() ? open_doors() : look_for_rival();
    if (const Outcome clash = enter({rendezvous_.here, {}}, here)) throw Error(*clash);
    hear_reports();
    if (failure_) throw Error(*failure_);
    if (entered_ < ticket_.n_pes) return std::nullopt;
    doorways_.clear();
    JobLayout layout = lay_out();
    MachineTree tree(ticket_, rendezvous_, layout, {});
    return Result{std::move(layout), std::move(tree)};
  }

  Error call_roll(std::span<const int> here) override {
    enter({rendezvous_.here, {}}, here);
    return missing();
  }

  void pass_on(const Error& error) override {
    failure_ = error;
    told_.insert(rendezvous_.here.id);
    const Deadline deadline = Deadline::after(2 * report_interval(ticket_.n_pes) + Seconds(0.5));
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
        for (const uint16_t port : ports_of(ticket_.token)) {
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
    // A cluster's name for a machine may come later than its processes.
    next_look_ =
        addresses.empty() || !elsewhere_.empty() ? Deadline::after(kLookInterval) : Deadline();
    for (const IpAddress& address : addresses) listen(address);
    if (!addresses.empty() && doorways_.empty()) fail_errno("listen for the job's other machines");
  }

  /// The root's name leads away from this machine: back to it, or to another that has PE 0 too.
  void look_for_rival() {
    const Introduction who{ticket_.pe, ticket_.n_pes, 0, static_cast<int32_t>(Reason::report)};
    const Dialled call = dial(ticket_.token, elsewhere_, who, Deadline::after(kRivalTime));
    next_look_ = Deadline::after(kLookInterval);
    if (!call.socket) return;
    MachineReport{{{rendezvous_.here, {}}, 0}, {0}, {}}.send(call.socket);
    Outcome answer;
    receive_outcome(call.socket, answer, Deadline::after(kAnswer));
    throw rank_taken(0);
  }

  void listen(const IpAddress& address) {
    for (const uint16_t port : ports_of(ticket_.token)) {
      if (auto doorway = Doorway::open(ticket_.token, {address, port})) {
        doorways_.push_back(std::move(*doorway));
        doors_ += (doors_.empty() ? "" : " or ") + TcpEnd{address, port}.spelling();
        return;
      }
    }
  }

  void hear_reports() {
    for (Doorway& doorway : doorways_) {
      for (const auto& [socket, who] : doorway.admit()) {
        MachineReport report;
        if (who.purpose != static_cast<int32_t>(Reason::report) || !report.receive(socket))
          continue;
        const Outcome refusal = failure_ ? Outcome() : consider(who, report);
        send_outcome(socket, refusal ? refusal : failure_);
        if (failure_) told_.insert(report.head.site.machine.id);
      }
    }
  }

  /// Returns why that machine alone is turned away, if it is.
  Outcome consider(const Introduction& who, const MachineReport& report) {
    const Error other_count = counts_differ(ticket_.pe, ticket_.n_pes, who.pe, who.n_pes);
    const auto [least, most] = std::ranges::minmax(report.pes);
    if (least < 0 || most >= ticket_.n_pes) return other_count;
    if (Outcome clash = enter(report.head.site, report.pes)) {
      failure_ = std::move(clash);  // There is no telling which of the two belongs to the job.
    } else if (who.n_pes != ticket_.n_pes) {
      failure_ = other_count;
    } else if (report.failure) {
      failure_ = report.failure;
    } else if (report.head.out_of_time != 0) {
      failure_ = entered_ < ticket_.n_pes ? missing() : Error(Errc::timeout, kLate);
    }
    return {};
  }

  /// Enters all of `pes`, or none if one of them is another machine's.
  Outcome enter(const JobLayout::Site& site, std::span<const int> pes) {
    for (const int pe : pes) {
      if (homes_[pe] != nullptr && homes_[pe]->machine.id != site.machine.id) return rank_taken(pe);
    }
    const JobLayout::Site* const home = &(sites_[site.machine.id] = site);
    for (const int pe : pes) entered_ += std::exchange(homes_[pe], home) == nullptr ? 1 : 0;
    return {};
  }

  Error missing() const {
    std::vector<int> pes;
    for (int pe = 0; pe < ticket_.n_pes; ++pe) {
      if (homes_[pe] == nullptr) pes.push_back(pe);
    }
    const std::string_view name = rendezvous_.here.name();
    return not_come(
        pes, ticket_.n_pes, timeout_,
        doors_.empty()
            ? fmt::format(", or could not reach {}, which finds no way to MASTER_ADDR", name)
            : fmt::format(", or could not reach {} at {}", name, doors_));
  }

  JobLayout lay_out() const {
    JobLayout layout;
    std::map<const JobLayout::Site*, int> numbers;
    for (const JobLayout::Site* const home : homes_) {
      const auto [entry, is_new] = numbers.try_emplace(home, layout.n_machines());
      if (is_new) layout.sites.push_back(*home);
      layout.machine_of.push_back(entry->second);
    }
    layout.root = layout.machine_of[ticket_.pe];
    return layout;
  }

  static constexpr const char* kLate =
      "the last PE called init just as time ran out; ONESIDE_INIT_TIMEOUT allows more";

  const Ticket& ticket_;
  const Rendezvous& rendezvous_;
  Seconds timeout_;
  std::vector<Doorway> doorways_;
  std::string doors_;  ///< For people.
  std::vector<TcpEnd>
      elsewhere_;  ///< Where the others call, if that is no address of this machine.
  Deadline next_look_;
  std::map<MachineId, JobLayout::Site> sites_;
  std::vector<const JobLayout::Site*> homes_;  ///< By PE; null for one that has not come.
  int entered_ = 0;
  Outcome failure_;
  std::set<MachineId> told_;  ///< Of the failure.
};

}  // namespace

std::unique_ptr<Census> Census::as_root(const Ticket& ticket, const Rendezvous& rendezvous,
                                        Seconds timeout) {
  return std::make_unique<Root>(ticket, rendezvous, timeout);
}

}  // namespace oneside
