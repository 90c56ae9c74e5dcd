#include "bootstrap/rendezvous.hpp"

#include "bootstrap/local_rendezvous_server.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kFirstRetryPause = 50us;
constexpr Seconds kLongestPause = 20ms;
/// Time for every waiting PE to knock again, on a busy node.
constexpr Seconds kRollCall = 500ms;

/// The token for the socket at which the PEs of this node gather.
JobCredentials token_here(const BootstrapInfo& bootstrap_info) {
  JobCredentials token = bootstrap_info.token;
  for (size_t i = 0; bootstrap_info.rendezvous && i < token.name.size(); ++i) {
    token.name[i] ^= bootstrap_info.rendezvous->here.id[i];
  }
  return token;
}

class Rendezvous {
 public:
  Rendezvous(const BootstrapInfo& bootstrap_info, Seconds timeout)
      : bootstrap_info_(bootstrap_info),
        token_(token_here(bootstrap_info)),
        timeout_(timeout),
        deadline_(Deadline::within(timeout)),
        departures_(bootstrap_info) {}

  Gathered run() {
    const PeerInfo me{bootstrap_info_.pe, bootstrap_info_.n_pes, ::getpid()};
    if (bootstrap_info_.pe == 0 && !bootstrap_info_.rendezvous) return run_as_first(me);
    std::optional<Deadline> overtime;
    for (Seconds pause = kFirstRetryPause;; pause = std::min(pause * 1.25, kLongestPause)) {
      const Deadline answer = overtime ? *overtime : deadline_;
      if (Socket socket = knock(token_, Host::bootstrap, me, answer))
        return visit(std::move(socket));
      // Without PE 0 nobody knows who else is missing, so the first to give up calls the roll.
      if (bootstrap_info_.rendezvous || deadline_.passed()) {
        if (auto doorway = AuthListener::open(token_, Host::bootstrap)) {
          return host(std::move(*doorway),
                      bootstrap_info_.rendezvous ? deadline_ : Deadline::after(kRollCall));
        }
      }
      if (!overtime && deadline_.passed()) overtime = Deadline::after(kAnswer);
      if (overtime && overtime->passed()) {
        fail_for_silent(bootstrap_info_.rendezvous ? "a PE of this node" : "PE 0");
      }
      std::vector<pollfd> nothing_else;
      if (departures_.wait(nothing_else, Deadline::after(pause)) == 0) {
        fail_for_departed(0, bootstrap_info_.n_pes);
      }
    }
  }

 private:
  Gathered run_as_first(const PeerInfo& me) {
    // The last meeting's socket can linger for a moment in a child that has yet to exec.
    for (const Deadline patience = Deadline::after(2 * kRollCall); !patience.passed();) {
      if (auto doorway = AuthListener::open(token_, Host::bootstrap))
        return host(std::move(*doorway), deadline_);
      // If another PE 0 has it, that one must hear of this.
      if (Socket socket = knock(token_, Host::bootstrap, me, Deadline::after(kRollCall)))
        return visit(std::move(socket));
      Deadline::after(1ms).sleep();
    }
    throw rank_taken(0);
  }

  Gathered host(AuthListener doorway, Deadline deadline) {
    return LocalRendezvousServer(bootstrap_info_, timeout_, departures_)
        .host(std::move(doorway), deadline);
  }

  Gathered visit(Socket socket) const {
    int host_pe = 0;
    socket.receive(writable_bytes_of(host_pe),
                   deadline_.passed() ? Deadline::after(kAnswer) : deadline_);
    const bool patient = deadline_.wait(socket.get(), POLLIN);
    socket.send(bytes_of(char{}));
    // The host may have to ask the root.
    if (!patient && !Deadline::after(bootstrap_info_.rendezvous ? 2 * kAnswer : kAnswer)
                         .wait(socket.get(), POLLIN)) {
      fail_for_silent(fmt::format("PE {}", host_pe));
    }
    BootstrapStatus failure;
    const Deadline rest = Deadline::within(timeout_.count() > 0 ? timeout_ + kAnswer : timeout_);
    const auto expect = [&](bool received) {
      if (received) return;
      rest.passed() ? fail_for_silent(fmt::format("PE {}", host_pe)) : fail_for_lost(host_pe);
    };
    expect(receive_outcome(socket, failure, rest));
    if (failure) throw Error(*failure);
    JobLayout layout;
    expect(layout.receive(socket, bootstrap_info_.n_pes, rest));

    const std::vector<int> pes = layout.pes_on(layout.node_of[bootstrap_info_.pe]);
    std::vector<Socket> sockets(pes.size());
    sockets.at(std::ranges::find(pes, host_pe) - pes.begin()) = std::move(socket);
    return {
        std::move(layout), LocalGroup(pes, bootstrap_info_.pe, host_pe, std::move(sockets)), {}};
  }

  [[noreturn]] void fail_for_silent(std::string_view host) const {
    fail(Errc::timeout, "{} called init but has not answered within {:g} s; is it stopped?", host,
         timeout_.count());
  }

  const BootstrapInfo& bootstrap_info_;
  JobCredentials token_;
  Seconds timeout_;
  Deadline deadline_;
  PeExitMonitor departures_;
};

}  // namespace

Gathered gather(const BootstrapInfo& bootstrap_info, Seconds timeout) {
  if (bootstrap_info.n_pes > 1) return Rendezvous(bootstrap_info, timeout).run();
  return {JobLayout::of_one_node(1), LocalGroup({0}, 0, 0, {}), {}};
}

}  // namespace oneside
