#include "launch/control_server.hpp"

namespace oneside {
namespace {

AuthListener open_listener(const JobCredentials& credentials) {
  std::optional<AuthListener> listener = AuthListener::open(credentials, Service::launcher);
  if (!listener) fail(Errc::system, "another process holds this job's socket; start the job again");
  return std::move(*listener);
}

}  // namespace

ControlServer::ControlServer(const JobCredentials& credentials, int n_pes)
    : listener_(open_listener(credentials)), n_pes_(n_pes) {}

void ControlServer::watch(std::vector<pollfd>& events) const {
  for (const Client& client : clients_) events.push_back({client.socket.get(), POLLIN, 0});
  listener_.watch(events);
}

void ControlServer::receive_messages(Client& client, ExitTracker& exits) {
  do {
    ControlMessage message{};
    if (!client.socket.receive(writable_bytes_of(message), Deadline::after({}))) {
      client.socket = {};
      return;
    }
    switch (message.kind) {
      case ControlMessage::Kind::exit: exits.set_cause({message.value & 0xff, ""}); break;
      case ControlMessage::Kind::follower: exits.mark_follower(client.peer.pe); break;
      case ControlMessage::Kind::ended: exits.ended(client.peer.pe, message.value); break;
    }
  } while (readable(client.socket.get()));
}

void ControlServer::serve(ExitTracker& exits) {
  for (Connection& client : listener_.accept_ready()) {
    const PeerInfo peer = client.peer;
    if (peer.pe >= 0 && peer.pe < n_pes_ && peer.pid > 0) clients_.push_back({std::move(client)});
  }
  // A PE's messages precede its rank wrapper's report of its exit, and must be handled in that
  // order. So the wrappers' sockets are polled first, and read last.
  std::vector<pollfd> first_poll;
  watch(first_poll);
  Deadline::after({}).wait(first_poll);
  std::vector<pollfd> second_poll = first_poll;
  Deadline::after({}).wait(second_poll);
  for (const bool wrappers : {false, true}) {
    for (size_t i = 0; i < clients_.size(); ++i) {
      if ((clients_[i].role() == ControlRole::rank_wrapper) != wrappers) continue;
      if ((wrappers ? first_poll : second_poll)[i].revents != 0)
        receive_messages(clients_[i], exits);
    }
  }
  std::erase_if(clients_, [](const Client& client) { return !client.socket; });
}

void ControlServer::notify_waiters(std::span<const int> exited) {
  for (Client& client : clients_) {
    if (client.role() != ControlRole::waiter) continue;
    client.socket.send(std::as_bytes(exited.subspan(client.exits_sent)), Deadline::after({}));
    client.exits_sent = exited.size();
  }
}

std::vector<PeerInfo> ControlServer::peers(ControlRole role) const {
  std::vector<PeerInfo> peers;
  for (const Client& client : clients_) {
    if (client.role() == role) peers.push_back(client.peer);
  }
  return peers;
}

std::vector<Connection> ControlServer::take(ControlRole role) {
  std::vector<Connection> taken;
  for (Client& client : clients_) {
    if (client.role() == role) taken.push_back({std::move(client.socket), client.peer});
  }
  std::erase_if(clients_, [&](const Client& client) { return client.role() == role; });
  return taken;
}

void ControlServer::shut_down(ControlRole role, std::optional<int> pe) const {
  for (const Client& client : clients_) {
    if (client.role() == role && (!pe || client.peer.pe == *pe)) client.socket.shut_down();
  }
}

}  // namespace oneside
