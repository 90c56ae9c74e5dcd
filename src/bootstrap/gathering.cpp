#include "bootstrap/gathering.hpp"

#include "bootstrap/doorway.hpp"
#include "bootstrap/launcher_protocol.hpp"
#include "bootstrap/pe_list.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kFirstPause = 50us;
constexpr Seconds kLongestPause = 20ms;
/// Time for every waiting PE to knock again, and for a host to answer, on a busy machine.
constexpr Seconds kRollCall = 500ms;
constexpr Seconds kAnswer = 3s;

/// The host's last word to a guest. An error's text follows; with none, everyone has come.
struct Outcome {
  Errc code;
  uint32_t text_bytes;
};

void send_outcome(const Socket& guest, Errc code, std::string_view text) {
  const Deadline deadline = Deadline::after(kAnswer);
  guest.send(bytes_of(Outcome{code, static_cast<uint32_t>(text.size())}), deadline);
  guest.send(std::as_bytes(std::span(text)), deadline);
}

/// Hears from `oneside run` which PEs have exited, and so will never come. It connects only once
/// the wait has grown long.
class Departures {
 public:
  explicit Departures(const Ticket& ticket)
      : launcher_(ticket.launcher), pe_(ticket.pe), start_(Deadline::after(100ms)) {}

  /// Sleeps until one of `events`, news or the deadline. Returns the PE that exited, if any.
  std::optional<int> wait(std::vector<pollfd>& events, Deadline deadline) {
    if (launcher_ && start_.passed()) {
      socket_ = call_launcher(*launcher_, Errand::waiter, pe_, ::getpid());
      launcher_.reset();
    }
    events.push_back({socket_.get(), POLLIN, 0});
    (launcher_ ? deadline.or_sooner(start_) : deadline).wait(events);
    if (events.back().revents == 0) return std::nullopt;
    if (int32_t pe = 0; socket_.receive(writable_bytes_of(pe))) return pe;
    socket_ = {};
    return std::nullopt;
  }

 private:
  std::optional<Token> launcher_;
  int pe_;
  Deadline start_;
  Socket socket_;
};

class Gathering {
 public:
  Gathering(const Ticket& ticket, Seconds timeout)
      : ticket_(ticket),
        timeout_(timeout),
        deadline_(Deadline::within(timeout)),
        departures_(ticket),
        sockets_(ticket.n_pes) {}

  std::vector<Socket> run() && {
    if (ticket_.pe == 0) {
      host(open_doorway(), deadline_);
    } else {
      sockets_[0] = find_host();
      await_outcome();
    }
    return std::move(sockets_);
  }

 private:
  Doorway open_doorway() const {
    // The last meeting's socket can linger for a moment in a child that has yet to exec.
    for (const Deadline patience = Deadline::after(2 * kRollCall); !patience.passed();) {
      if (auto doorway = Doorway::open(ticket_.token, Host::meeting)) return std::move(*doorway);
      Deadline::after(1ms).sleep();
    }
    fail(Errc::invalid_argument,
         "another process is already PE 0 of this job; give each process its own rank");
  }

  void host(Doorway doorway, Deadline deadline) {
    try {
      seat_everyone(std::move(doorway), deadline);
    } catch (const Error& error) {
      for (const Socket& guest : sockets_) send_outcome(guest, error.code(), error.what());
      throw;
    }
    for (const Socket& guest : sockets_) send_outcome(guest, {}, "");
    char word = 0;
    for (const Socket& guest : sockets_) guest.receive(writable_bytes_of(word));
  }

  void seat_everyone(Doorway&& open, Deadline deadline) {
    Doorway doorway = std::move(open);
    for (int seated = 1; seated < ticket_.n_pes;) {
      if (deadline.passed()) fail_for_the_missing();
      std::vector<pollfd> events;
      // A stand-in for PE 0 hears out the roll call, however impatient its guests are.
      for (const Socket& guest : sockets_) {
        if (guest && ticket_.pe == 0) events.push_back({guest.get(), POLLIN, 0});
      }
      const size_t guests = events.size();
      doorway.watch(events);
      if (const auto gone = departures_.wait(events, deadline)) fail_for_departed(*gone);
      for (const pollfd& event : std::span(events).first(guests)) {
        if (event.revents != 0) fail_for_restless(event.fd);
      }
      for (Visitor& visitor : doorway.admit()) seated += seat(std::move(visitor)) ? 1 : 0;
    }
  }

  bool seat(Visitor visitor) {
    const Introduction& who = visitor.who;
    const bool in_range = who.pe > 0 && who.pe < ticket_.n_pes;
    const bool taken = who.pe == ticket_.pe || (in_range && sockets_[who.pe]);
    const std::string objection =
        taken ? fmt::format(
                    "another process is already PE {} of this job; give each process its "
                    "own rank",
                    who.pe)
              : fmt::format(
                    "PE {} was told that the job has {} PEs, and PE {} that it has {}; "
                    "give every PE the same count",
                    ticket_.pe, ticket_.n_pes, who.pe, who.n_pes);
    if (taken || !in_range) {
      send_outcome(visitor.socket, Errc::invalid_argument, objection);
      return false;
    }
    sockets_[who.pe] = std::move(visitor.socket);
    if (who.n_pes != ticket_.n_pes) throw Error(Errc::invalid_argument, objection);
    return true;
  }

  Socket find_host() {
    const Introduction me{ticket_.pe, ticket_.n_pes, ::getpid()};
    std::optional<Deadline> overtime;
    for (Seconds pause = kFirstPause;; pause = std::min(pause * 1.25, kLongestPause)) {
      const Deadline answer = overtime ? *overtime : deadline_;
      if (Socket socket = knock(ticket_.token, Host::meeting, me, answer)) return socket;
      if (deadline_.passed()) {
        // Without PE 0 nobody knows who else is missing, so the first to give up calls the roll.
        if (auto doorway = Doorway::open(ticket_.token, Host::meeting)) {
          host(std::move(*doorway), Deadline::after(kRollCall));
        }
        if (!overtime) overtime = Deadline::after(kAnswer);
        if (overtime->passed()) fail_for_silent_host();
      }
      std::vector<pollfd> nothing_else;
      if (departures_.wait(nothing_else, Deadline::after(pause)) == 0) fail_for_departed(0);
    }
  }

  void await_outcome() const {
    const Socket& host = sockets_[0];
    // A guest sends exactly one byte. Sent before the outcome, it asks the host to give up.
    const bool patient = deadline_.wait(host.get(), POLLIN);
    host.send(bytes_of(char{}));
    if (!patient && !Deadline::after(kAnswer).wait(host.get(), POLLIN)) fail_for_silent_host();
    Outcome outcome{};
    if (!host.receive(writable_bytes_of(outcome))) fail_for_lost(0);
    if (outcome.text_bytes == 0) return;
    std::string text(outcome.text_bytes, ' ');
    if (!host.receive(std::as_writable_bytes(std::span(text)))) fail_for_lost(0);
    throw Error(outcome.code, text);
  }

  /// A seated guest has run out of time, or has ended.
  [[noreturn]] void fail_for_restless(int socket) const {
    const auto guest = std::find_if(sockets_.begin(), sockets_.end(),
                                    [&](const Socket& each) { return each.get() == socket; });
    if (char word = 0; guest->receive(writable_bytes_of(word))) fail_for_the_missing();
    fail_for_lost(static_cast<int>(guest - sockets_.begin()));
  }

  [[noreturn]] void fail_for_the_missing() const {
    std::vector<int> missing;
    for (int pe = 0; pe < ticket_.n_pes; ++pe) {
      if (pe != ticket_.pe && !sockets_[pe]) missing.push_back(pe);
    }
    fail(Errc::timeout,
         "{} of {} did not call init within {:g} s; every PE must call it, on one machine, and "
         "ONESIDE_INIT_TIMEOUT allows more time",
         name_pes(missing), ticket_.n_pes, timeout_.count());
  }

  [[noreturn]] void fail_for_silent_host() const {
    fail(Errc::timeout, "PE 0 called init but has not answered within {:g} s; is it stopped?",
         timeout_.count());
  }

  [[noreturn]] void fail_for_departed(int pe) const {
    if (sockets_.at(pe)) fail_for_lost(pe);
    fail(Errc::peer_lost, "PE {} of {} did not call init and has exited; every PE must call it", pe,
         ticket_.n_pes);
  }

  [[noreturn]] static void fail_for_lost(int pe) {
    fail(Errc::peer_lost, "PE {} ended during init", pe);
  }

  const Ticket& ticket_;
  Seconds timeout_;
  Deadline deadline_;
  Departures departures_;
  std::vector<Socket> sockets_;
};

}  // namespace

std::vector<Socket> gather(const Ticket& ticket, Seconds timeout) {
  return Gathering(ticket, timeout).run();
}

}  // namespace oneside
