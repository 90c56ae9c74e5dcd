#include "bootstrap/rendezvous.hpp"

#include "bootstrap/local_rendezvous_server.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kFirstRetryPause = 50us;
constexpr Seconds kLongestPause = 20ms;
/// Time for every waiting PE to reconnect, on a busy node.
constexpr Seconds kReconnectWindow = 500ms;

/// The credentials of this node's rendezvous socket.
JobCredentials local_credentials(const BootstrapInfo& info) {
  JobCredentials credentials = info.credentials;
  for (size_t i = 0; info.rendezvous && i < credentials.name.size(); ++i) {
    credentials.name[i] ^= info.rendezvous->here.id[i];
  }
  return credentials;
}

class Rendezvous {
 public:
  Rendezvous(const BootstrapInfo& info, Seconds timeout)
      : info_(info),
        credentials_(local_credentials(info)),
        timeout_(timeout),
        deadline_(Deadline::within(timeout)),
        exit_monitor_(info) {}

  RendezvousResult run() {
    const PeerInfo me{info_.pe, info_.n_pes, ::getpid()};
    if (info_.pe == 0 && !info_.rendezvous) return run_as_pe_zero(me);
    std::optional<Deadline> overtime;
    for (Seconds pause = kFirstRetryPause;; pause = std::min(pause * 1.25, kLongestPause)) {
      const Deadline reply_by = overtime ? *overtime : deadline_;
      if (Socket socket = connect_local(credentials_, Service::bootstrap, me, reply_by))
        return join(std::move(socket));
      // Without PE 0 nobody knows who else is missing, so the first to time out takes the lead.
      if (info_.rendezvous || deadline_.passed()) {
        if (auto listener = AuthListener::open(credentials_, Service::bootstrap)) {
          return serve(std::move(*listener),
                       info_.rendezvous ? deadline_ : Deadline::after(kReconnectWindow));
        }
      }
      if (!overtime && deadline_.passed()) overtime = Deadline::after(kReplyTimeout);
      if (overtime && overtime->passed()) {
        fail_for_silent(info_.rendezvous ? "a PE of this node" : "PE 0");
      }
      std::vector<pollfd> nothing_else;
      if (exit_monitor_.wait(nothing_else, Deadline::after(pause)) == 0) {
        fail_for_exited(0, info_.n_pes);
      }
    }
  }

 private:
  RendezvousResult run_as_pe_zero(const PeerInfo& me) {
    // The last bootstrap's socket can linger for a moment in a child that has yet to exec.
    for (const Deadline deadline = Deadline::after(2 * kReconnectWindow); !deadline.passed();) {
      if (auto listener = AuthListener::open(credentials_, Service::bootstrap))
        return serve(std::move(*listener), deadline_);
      // If another PE 0 has it, that one must be told of the clash.
      if (Socket socket = connect_local(credentials_, Service::bootstrap, me,
                                        Deadline::after(kReconnectWindow)))
        return join(std::move(socket));
      Deadline::after(1ms).sleep();
    }
    throw rank_taken(0);
  }

  RendezvousResult serve(AuthListener listener, Deadline deadline) {
    return LocalRendezvousServer(info_, timeout_, exit_monitor_)
        .serve(std::move(listener), deadline);
  }

  RendezvousResult join(Socket socket) const {
    int leader_pe = 0;
    socket.receive(writable_bytes_of(leader_pe),
                   deadline_.passed() ? Deadline::after(kReplyTimeout) : deadline_);
    const bool in_time = deadline_.wait(socket.get(), POLLIN);
    socket.send(bytes_of(char{}));
    // The leader may have to ask the root.
    if (!in_time && !Deadline::after(info_.rendezvous ? 2 * kReplyTimeout : kReplyTimeout)
                         .wait(socket.get(), POLLIN)) {
      fail_for_silent(fmt::format("PE {}", leader_pe));
    }
    BootstrapStatus failure;
    const Deadline rest =
        Deadline::within(timeout_.count() > 0 ? timeout_ + kReplyTimeout : timeout_);
    const auto expect = [&](bool received) {
      if (received) return;
      rest.passed() ? fail_for_silent(fmt::format("PE {}", leader_pe)) : fail_for_lost(leader_pe);
    };
    expect(receive_status(socket, failure, rest));
    if (failure) throw Error(*failure);
    JobLayout layout;
    expect(layout.receive(socket, info_.n_pes, rest));

    std::vector<Socket> sockets;
    sockets.push_back(std::move(socket));
    LocalGroup node(layout.pes_on(layout.node_of[info_.pe]), info_.pe, leader_pe,
                    std::move(sockets));
    return {std::move(layout), std::move(node), {}};
  }

  [[noreturn]] void fail_for_silent(std::string_view leader) const {
    fail(Errc::timeout, "{} called init but has not answered within {:g} s; is it stopped?", leader,
         timeout_.count());
  }

  const BootstrapInfo& info_;
  JobCredentials credentials_;
  Seconds timeout_;
  Deadline deadline_;
  PeExitMonitor exit_monitor_;
};

}  // namespace

RendezvousResult run_rendezvous(const BootstrapInfo& info, Seconds timeout) {
  if (info.n_pes > 1) return Rendezvous(info, timeout).run();
  return {JobLayout::of_one_node(1), LocalGroup({0}, 0, 0, {}), {}};
}

}  // namespace oneside
