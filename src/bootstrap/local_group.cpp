#include "bootstrap/local_group.hpp"

#include <fcntl.h>

namespace oneside {
namespace {

Descriptor duplicate(const Descriptor& file) {
  if (!file) return {};
  Descriptor copy(::fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy) fail_errno("share memory with the other PEs");
  return copy;
}

}  // namespace

LocalGroup::LocalGroup(std::vector<int> pes, int my_pe, int leader_pe, std::vector<Socket> sockets)
    : pes_(std::move(pes)),
      rank_(rank_of(my_pe)),
      sockets_(std::move(sockets)),
      leader_(rank_of(leader_pe)) {}

int LocalGroup::rank_of(int pe) const {
  const auto found = std::ranges::lower_bound(pes_, pe);
  return found != pes_.end() && *found == pe ? static_cast<int>(found - pes_.begin()) : -1;
}

void LocalGroup::shut_down() const {
  for (const Socket& socket : sockets_) socket.shut_down();
}

void LocalGroup::expect(bool transferred, int rank, const WaitPolicy::Wait& wait) const {
  if (transferred) return;
  shut_down();
  wait.fail_if_over(fmt::format("PE {}", pes_[rank]));
  fail(Errc::peer_lost, "PE {} has left the job", pes_[rank]);
}

std::vector<std::byte> LocalGroup::reduce_bytes(std::span<const std::byte> mine,
                                                const Merge& merge) {
  const WaitPolicy::Wait wait = policy_.begin();
  std::vector<std::byte> total;
  std::vector<std::byte> theirs;
  if (!is_leader()) expect(sockets_[0].send_list(mine, wait.deadline), leader_, wait);
  for (int rank = 0; is_leader() && rank < size(); ++rank) {
    if (rank != leader_)
      expect(sockets_[rank].receive_list(theirs, kMostExchangeBytes, wait.deadline), rank, wait);
    const std::span<const std::byte> part = rank == leader_ ? mine : theirs;
    rank == 0 ? append_bytes(total, part) : merge(total, part);
  }
  return total;
}

void LocalGroup::broadcast_bytes(std::span<std::byte> data) {
  const WaitPolicy::Wait wait = policy_.begin();
  if (!is_leader()) return expect(sockets_[0].receive(data, wait.deadline), leader_, wait);
  for (int rank = 0; rank < size(); ++rank) {
    expect(rank == leader_ || sockets_[rank].send(data, wait.deadline), rank, wait);
  }
}

void LocalGroup::broadcast_files(std::span<Descriptor> files) {
  const WaitPolicy::Wait wait = policy_.begin();
  if (!is_leader()) return expect(sockets_[0].receive_files(files, wait.deadline), leader_, wait);
  std::vector<int> numbers;
  for (const Descriptor& file : files) numbers.push_back(file.get());
  for (int rank = 0; rank < size(); ++rank) {
    expect(rank == leader_ || sockets_[rank].send_files(numbers, wait.deadline), rank, wait);
  }
}

void LocalGroup::send_to_leader(int rank, const Descriptor& mine, Descriptor& copy) {
  if (!is_leader() && rank != rank_) return;
  const WaitPolicy::Wait wait = policy_.begin();
  if (const int number = mine.get(); !is_leader()) {
    expect(sockets_[0].send_files({&number, 1}, wait.deadline), leader_, wait);
  } else if (rank == leader_) {
    copy = duplicate(mine);
  } else {
    expect(sockets_[rank].receive_files({&copy, 1}, wait.deadline), rank, wait);
  }
}

void LocalGroup::allgather_bytes(std::span<const std::byte> mine, std::span<std::byte> all) {
  std::vector<std::byte> gathered = reduce_bytes(mine, append_bytes);
  gathered.resize(is_leader() ? all.size() : 0);
  std::ranges::copy(gathered, all.begin());
  broadcast_bytes(all);
}

Descriptor LocalGroup::broadcast(const Descriptor& file) {
  Descriptor copy;
  send_to_leader(0, file, copy);
  broadcast_files({&copy, 1});
  return copy;
}

std::vector<Descriptor> LocalGroup::exchange(const Descriptor& mine) {
  std::vector<Descriptor> all(size());
  for (int rank = 0; rank < size(); ++rank) send_to_leader(rank, mine, all[rank]);
  broadcast_files(all);
  return all;
}

}  // namespace oneside
