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

LocalGroup::LocalGroup(std::vector<int> pes, int my_pe, int hub_pe, std::vector<Socket> sockets)
    : pes_(std::move(pes)),
      rank_(rank_of(my_pe)),
      sockets_(std::move(sockets)),
      hub_(rank_of(hub_pe)) {}

int LocalGroup::rank_of(int pe) const {
  const auto found = std::ranges::lower_bound(pes_, pe);
  return found != pes_.end() && *found == pe ? static_cast<int>(found - pes_.begin()) : -1;
}

void LocalGroup::hang_up() const {
  for (const Socket& socket : sockets_) socket.hang_up();
}

void LocalGroup::expect(bool transferred, int rank, const WaitPolicy::Wait& wait) const {
  if (transferred) return;
  hang_up();
  wait.fail_if_over(fmt::format("PE {}", pes_[rank]));
  fail(Errc::peer_lost, "PE {} has left the job", pes_[rank]);
}

void LocalGroup::collect(std::span<const std::byte> mine, std::span<std::byte> all) {
  const WaitPolicy::Wait wait = policy_.begin();
  if (!is_hub()) return expect(sockets_[hub_].send(mine, wait.deadline), hub_, wait);
  for (int rank = 0; rank < size(); ++rank) {
    const std::span place = all.subspan(rank * mine.size(), mine.size());
    if (rank == hub_) {
      std::ranges::copy(mine, place.begin());
    } else {
      expect(sockets_[rank].receive(place, wait.deadline), rank, wait);
    }
  }
}

void LocalGroup::spread(std::span<std::byte> data) {
  const WaitPolicy::Wait wait = policy_.begin();
  if (!is_hub()) return expect(sockets_[hub_].receive(data, wait.deadline), hub_, wait);
  for (int rank = 0; rank < size(); ++rank) {
    expect(rank == hub_ || sockets_[rank].send(data, wait.deadline), rank, wait);
  }
}

void LocalGroup::spread_files(std::span<Descriptor> files) {
  const WaitPolicy::Wait wait = policy_.begin();
  if (!is_hub()) return expect(sockets_[hub_].receive_files(files, wait.deadline), hub_, wait);
  std::vector<int> numbers;
  for (const Descriptor& file : files) numbers.push_back(file.get());
  for (int rank = 0; rank < size(); ++rank) {
    expect(rank == hub_ || sockets_[rank].send_files(numbers, wait.deadline), rank, wait);
  }
}

void LocalGroup::pass_to_hub(int rank, const Descriptor& mine, Descriptor& copy) {
  if (!is_hub() && rank != rank_) return;
  const WaitPolicy::Wait wait = policy_.begin();
  if (const int number = mine.get(); !is_hub()) {
    expect(sockets_[hub_].send_files({&number, 1}, wait.deadline), hub_, wait);
  } else if (rank == hub_) {
    copy = duplicate(mine);
  } else {
    expect(sockets_[rank].receive_files({&copy, 1}, wait.deadline), rank, wait);
  }
}

void LocalGroup::allgather_bytes(std::span<const std::byte> mine, std::span<std::byte> all) {
  collect(mine, all);
  spread(all);
}

Descriptor LocalGroup::broadcast(const Descriptor& file) {
  Descriptor copy;
  pass_to_hub(0, file, copy);
  spread_files({&copy, 1});
  return copy;
}

std::vector<Descriptor> LocalGroup::exchange(const Descriptor& mine) {
  std::vector<Descriptor> all(size());
  for (int rank = 0; rank < size(); ++rank) pass_to_hub(rank, mine, all[rank]);
  spread_files(all);
  return all;
}

}  // namespace oneside
