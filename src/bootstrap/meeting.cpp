#include "bootstrap/meeting.hpp"

#include <fcntl.h>

#include "bootstrap/gathering.hpp"

namespace oneside {
namespace {

Descriptor duplicate(const Descriptor& file) {
  if (!file) return {};
  Descriptor copy(::fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy) fail_errno("share memory with the other PEs");
  return copy;
}

}  // namespace

Meeting::Meeting(const Ticket& ticket, Seconds timeout) : pe_(ticket.pe), n_pes_(ticket.n_pes) {
  if (n_pes_ < 1 || n_pes_ > kMaxPes) {
    fail(Errc::invalid_argument, "{} gives the job {} PEs; start from 1 to {}", ticket.origin,
         n_pes_, kMaxPes);
  }
  if (pe_ < 0 || pe_ >= n_pes_) {
    fail(Errc::invalid_argument, "{} gives this PE rank {}; in a job of {}, use 0 to {}",
         ticket.origin, pe_, n_pes_, n_pes_ - 1);
  }
  if (n_pes_ == 1) return;
  // A file from every PE, and on PE 0 a socket to each.
  make_room_for_files((pe_ == 0 ? 2 : 1) * static_cast<size_t>(n_pes_));
  sockets_ = gather(ticket, timeout);
}

void Meeting::expect(bool transferred, int pe) const {
  if (transferred) return;
  for (const Socket& socket : sockets_) socket.hang_up();
  fail(Errc::peer_lost, "PE {} has left the job", pe);
}

void Meeting::allgather_bytes(std::span<const std::byte> mine, std::span<std::byte> all) {
  if (pe_ != 0) return expect(sockets_[0].send(mine) && sockets_[0].receive(all), 0);
  std::copy(mine.begin(), mine.end(), all.begin());
  for (int pe = 1; pe < n_pes_; ++pe) {
    expect(sockets_[pe].receive(all.subspan(pe * mine.size(), mine.size())), pe);
  }
  for (int pe = 1; pe < n_pes_; ++pe) expect(sockets_[pe].send(all), pe);
}

Descriptor Meeting::broadcast(const Descriptor& file) {
  if (pe_ != 0) {
    Descriptor copy;
    expect(sockets_[0].receive_files({&copy, 1}), 0);
    return copy;
  }
  const int number = file.get();
  for (int pe = 1; pe < n_pes_; ++pe) expect(sockets_[pe].send_files({&number, 1}), pe);
  return duplicate(file);
}

std::vector<Descriptor> Meeting::exchange(const Descriptor& mine) {
  std::vector<Descriptor> all(n_pes_);
  std::vector<int> numbers{mine.get()};
  if (pe_ != 0) {
    expect(sockets_[0].send_files(numbers) && sockets_[0].receive_files(all), 0);
    return all;
  }
  all[0] = duplicate(mine);
  for (int pe = 1; pe < n_pes_; ++pe) {
    expect(sockets_[pe].receive_files({&all[pe], 1}), pe);
    numbers.push_back(all[pe].get());
  }
  for (int pe = 1; pe < n_pes_; ++pe) expect(sockets_[pe].send_files(numbers), pe);
  return all;
}

std::vector<Meeting::Link> Meeting::links() const {
  std::vector<Link> links;
  for (size_t pe = 0; pe < sockets_.size(); ++pe) {
    if (sockets_[pe]) links.push_back({static_cast<int>(pe), sockets_[pe].get()});
  }
  return links;
}

}  // namespace oneside
