#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "bootstrap/socket.hpp"
#include "bootstrap/wait_policy.hpp"
#include "platform/descriptor.hpp"

namespace oneside {

/// Some PEs of one node, connected by Unix sockets to one of them, the local leader. It carries
/// what shared memory cannot: the first messages, and descriptors. A member's rank is its place in
/// pes().
///
/// The exchanges are collective over the members, for one thread at a time, and throw
/// Errc::peer_lost if one of them ends.
class LocalGroup {
 public:
  /// The leader's `sockets` lead to the other members, by rank. Each of those has just the one.
  LocalGroup(std::vector<int> pes, int my_pe, int leader_pe, std::vector<Socket> sockets);

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(pes_.size()); }
  /// The members' numbers in the job, ascending.
  std::span<const int> pes() const { return pes_; }
  /// -1 if `pe` is not a member.
  int rank_of(int pe) const;
  /// Gives the members their numbers in the job, by rank.
  void renumber(std::span<const int> pes) { pes_.assign(pes.begin(), pes.end()); }

  void set_wait_policy(WaitPolicy policy) { policy_ = std::move(policy); }

  /// Every member's `mine`, all of one size, by rank.
  void allgather_bytes(std::span<const std::byte> mine, std::span<std::byte> all);

  template <class T>
  std::vector<T> allgather(const T& mine) {
    std::vector<T> all(size());
    allgather_bytes(bytes_of(mine), std::as_writable_bytes(std::span(all)));
    return all;
  }

  // The two halves of an exchange, between which the leader can add to what it has.
  bool is_leader() const { return rank_ == leader_; }
  /// Gives the leader every member's `mine`, merged by rank, and the others nothing.
  std::vector<std::byte> reduce_bytes(std::span<const std::byte> mine, const Merge& merge);
  /// Fills every member's `data` with the leader's.
  void broadcast_bytes(std::span<std::byte> data);
  /// Fills every member's `files` with copies of the leader's.
  void broadcast_files(std::span<Descriptor> files);

  /// Makes the others' exchanges fail.
  void shut_down() const;

  /// A copy of the first member's `file` for each; empty everywhere if that is.
  Descriptor broadcast(const Descriptor& file);

  /// A copy of every member's `mine`, by rank; empty where that member's is.
  std::vector<Descriptor> exchange(const Descriptor& mine);

 private:
  /// Shuts the group down, for every member, unless a transfer with `rank` succeeded.
  void expect(bool transferred, int rank, const WaitPolicy::Wait& wait) const;
  /// Makes the leader's `copy` a copy of `rank`'s `mine`.
  void send_to_leader(int rank, const Descriptor& mine, Descriptor& copy);

  std::vector<int> pes_;
  int rank_;
  std::vector<Socket> sockets_;
  int leader_;
  WaitPolicy policy_;
};

}  // namespace oneside
