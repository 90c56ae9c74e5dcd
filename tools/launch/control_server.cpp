#include "launch/control_server.hpp"

namespace oneside {
namespace {

AuthListener open_doorway(const JobCredentials& token) {
  std::optional<AuthListener> doorway = AuthListener::open(token, Host::launcher);
  if (!doorway) fail(Errc::system, "another process holds this job's socket; start the job again");
  return std::move(*doorway);
}

}  // namespace

ControlServer::ControlServer(const JobCredentials& token, int n_pes)
    : doorway_(open_doorway(token)), n_pes_(n_pes) {}

void ControlServer::watch(std::vector<pollfd>& events) const {
  for (const Call& call : calls_) events.push_back({call.socket.get(), POLLIN, 0});
  doorway_.watch(events);
}

void ControlServer::hear(Call& call, ExitTracker& inquest) {
  do {
    Report report{};
    if (!call.socket.receive(writable_bytes_of(report), Deadline::after({}))) {
      call.socket = {};
      return;
    }
    switch (report.kind) {
      case Report::Kind::exit: inquest.conclude({report.value & 0xff, ""}); break;
      case Report::Kind::follower: inquest.follows(call.who.pe); break;
      case Report::Kind::ended: inquest.ended(call.who.pe, report.value); break;
    }
  } while (readable(call.socket.get()));
}

void ControlServer::serve(ExitTracker& inquest) {
  for (Connection& visitor : doorway_.admit()) {
    const PeerInfo who = visitor.who;
    if (who.pe >= 0 && who.pe < n_pes_ && who.pid > 0) calls_.push_back({std::move(visitor)});
  }
  // A PE speaks before its supervisor reports its end, and must be heard in that order. So the
  // supervisors' sockets are looked at first, and read last.
  std::vector<pollfd> first_look;
  watch(first_look);
  Deadline::after({}).wait(first_look);
  std::vector<pollfd> second_look = first_look;
  Deadline::after({}).wait(second_look);
  for (const bool supervisors : {false, true}) {
    for (size_t i = 0; i < calls_.size(); ++i) {
      if ((calls_[i].errand() == Errand::supervisor) != supervisors) continue;
      if ((supervisors ? first_look : second_look)[i].revents != 0) hear(calls_[i], inquest);
    }
  }
  std::erase_if(calls_, [](const Call& call) { return !call.socket; });
}

void ControlServer::tell_waiters(std::span<const int> departed) {
  for (Call& call : calls_) {
    if (call.errand() != Errand::waiter) continue;
    call.socket.send(std::as_bytes(departed.subspan(call.departures_told)), Deadline::after({}));
    call.departures_told = departed.size();
  }
}

std::vector<PeerInfo> ControlServer::callers(Errand errand) const {
  std::vector<PeerInfo> callers;
  for (const Call& call : calls_) {
    if (call.errand() == errand) callers.push_back(call.who);
  }
  return callers;
}

std::vector<Connection> ControlServer::take(Errand errand) {
  std::vector<Connection> taken;
  for (Call& call : calls_) {
    if (call.errand() == errand) taken.push_back({std::move(call.socket), call.who});
  }
  std::erase_if(calls_, [&](const Call& call) { return call.errand() == errand; });
  return taken;
}

void ControlServer::hang_up(Errand errand, std::optional<int> pe) const {
  for (const Call& call : calls_) {
    if (call.errand() == errand && (!pe || call.who.pe == *pe)) call.socket.hang_up();
  }
}

}  // namespace oneside
