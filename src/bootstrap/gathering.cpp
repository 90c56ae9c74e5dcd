#include "bootstrap/gathering.hpp"

#include "bootstrap/reception.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kFirstRetryPause = 50us;
constexpr Seconds kLongestPause = 20ms;
/// Time for every waiting PE to knock again, on a busy machine.
constexpr Seconds kRollCall = 500ms;

/// The token for the socket at which the PEs of this machine gather.
Token token_here(const Ticket& ticket) {
  Token token = ticket.token;
  for (size_t i = 0; ticket.rendezvous && i < token.name.size(); ++i) {
    token.name[i] ^= ticket.rendezvous->here.id[i];
  }
  return token;
}

class Gathering {
 public:
  Gathering(const Ticket& ticket, Seconds timeout)
      : ticket_(ticket),
        token_(token_here(ticket)),
        timeout_(timeout),
        deadline_(Deadline::within(timeout)),
        departures_(ticket) {}

  Gathered run() {
    const Introduction me{ticket_.pe, ticket_.n_pes, ::getpid()};
    if (ticket_.pe == 0 && !ticket_.rendezvous) return run_as_first(me);
    std::optional<Deadline> overtime;
    for (Seconds pause = kFirstRetryPause;; pause = std::min(pause * 1.25, kLongestPause)) {
      const Deadline answer = overtime ? *overtime : deadline_;
      if (Socket socket = knock(token_, Host::meeting, me, answer)) return visit(std::move(socket));
      // Without PE 0 nobody knows who else is missing, so the first to give up calls the roll.
      if (ticket_.rendezvous || deadline_.passed()) {
        if (auto doorway = Doorway::open(token_, Host::meeting)) {
          return host(std::move(*doorway),
                      ticket_.rendezvous ? deadline_ : Deadline::after(kRollCall));
        }
      }
      if (!overtime && deadline_.passed()) overtime = Deadline::after(kAnswer);
      if (overtime && overtime->passed()) {
        fail_for_silent(ticket_.rendezvous ? "a PE of this machine" : "PE 0");
      }
      std::vector<pollfd> nothing_else;
      if (departures_.wait(nothing_else, Deadline::after(pause)) == 0) {
        fail_for_departed(0, ticket_.n_pes);
      }
    }
  }

 private:
  Gathered run_as_first(const Introduction& me) {
    // The last meeting's socket can linger for a moment in a child that has yet to exec.
    for (const Deadline patience = Deadline::after(2 * kRollCall); !patience.passed();) {
      if (auto doorway = Doorway::open(token_, Host::meeting))
        return host(std::move(*doorway), deadline_);
      // If another PE 0 has it, that one must hear of this.
      if (Socket socket = knock(token_, Host::meeting, me, Deadline::after(kRollCall)))
        return visit(std::move(socket));
      Deadline::after(1ms).sleep();
    }
    throw rank_taken(0);
  }

  Gathered host(Doorway doorway, Deadline deadline) {
    return Reception(ticket_, timeout_, departures_).host(std::move(doorway), deadline);
  }

  Gathered visit(Socket socket) const {
    int host_pe = 0;
    socket.receive(writable_bytes_of(host_pe),
                   deadline_.passed() ? Deadline::after(kAnswer) : deadline_);
    const bool patient = deadline_.wait(socket.get(), POLLIN);
    socket.send(bytes_of(char{}));
    // The host may have to ask the root.
    if (!patient &&
        !Deadline::after(ticket_.rendezvous ? 2 * kAnswer : kAnswer).wait(socket.get(), POLLIN)) {
      fail_for_silent(fmt::format("PE {}", host_pe));
    }
    Outcome failure;
    const Deadline rest = Deadline::within(timeout_.count() > 0 ? timeout_ + kAnswer : timeout_);
    const auto expect = [&](bool received) {
      if (received) return;
      rest.passed() ? fail_for_silent(fmt::format("PE {}", host_pe)) : fail_for_lost(host_pe);
    };
    expect(receive_outcome(socket, failure, rest));
    if (failure) throw Error(*failure);
    JobLayout layout;
    expect(layout.receive(socket, ticket_.n_pes, rest));

    const std::vector<int> pes = layout.pes_on(layout.machine_of[ticket_.pe]);
    std::vector<Socket> sockets(pes.size());
    sockets.at(std::ranges::find(pes, host_pe) - pes.begin()) = std::move(socket);
    return {std::move(layout), Circle(pes, ticket_.pe, host_pe, std::move(sockets)), {}};
  }

  [[noreturn]] void fail_for_silent(std::string_view host) const {
    fail(Errc::timeout, "{} called init but has not answered within {:g} s; is it stopped?", host,
         timeout_.count());
  }

  const Ticket& ticket_;
  Token token_;
  Seconds timeout_;
  Deadline deadline_;
  Departures departures_;
};

}  // namespace

Gathered gather(const Ticket& ticket, Seconds timeout) {
  if (ticket.n_pes > 1) return Gathering(ticket, timeout).run();
  return {JobLayout::of_one_machine(1), Circle({0}, 0, 0, {}), {}};
}

}  // namespace oneside
