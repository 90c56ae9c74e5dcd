#pragma once

#include "collectives/across_islands.hpp"
#include "oneside/primitives/large_collective.hpp"

namespace oneside::network {

/// One member's part in one collective across islands, and the steps that all kinds are made of.
/// Every member makes the same number of island_barrier() calls, and its area counts them only at
/// the end. So that count tells a hang report which collective a member is in, on any island.
class HierarchicalCollective {
 public:
  /// Up to here, one member of each island handles all of the bytes, in messages.
  static constexpr size_t kSmallBytes = 8 * KiB;

  HierarchicalCollective(Collectives& owner, const TeamTopology& who, const Collective& what)
      : topology(who), call(what), owner_(owner) {}

  const TeamTopology& topology;
  const Collective& call;

  int rank() const { return topology.members.rank; }
  int island_count() const { return static_cast<int>(topology.islands.size()); }
  /// Whose turn it is in `island`, for work that its members deal out by `index`.
  int member_of(int island, int index) const {
    return topology.islands[island][index % topology.islands[island].size()];
  }

  /// The destination or the source of this member or a neighbour.
  Location dest(int member) const { return at(call.dest, member); }
  Location source(int member) const { return at(call.source, member); }
  template <class Copy>
  void copy_locally(Copy copy) {
    owner_.copy_locally(copy);
  }
  Bytes read(Location from, size_t bytes);
  /// Into the destination of every member of this island.
  void write_to_neighbours(size_t offset, const Bytes& bytes);

  void island_barrier();
  /// Returns once every member of every island has come.
  void barrier();

  void send(int member, Bytes bytes = {});
  /// The next that `member` sent, which has `size` bytes if that is given.
  Bytes receive(int member, std::optional<size_t> size = 0);
  /// Puts bytes into `member`'s destination. A message that is sent later arrives after them.
  void put(int member, size_t offset, Location from, size_t bytes);

  /// Joins `next` to `total`, which is that of the islands before it.
  using Merge = std::function<void(Bytes& total, const Bytes& next)>;
  /// For the members at one place of every island: gives them all the same merger of their `mine`.
  /// It takes one trip for up to 8 islands, and two more for each factor of 8.
  Bytes combine(Bytes mine, const Merge& merge, int span = 1);

  /// Returns when what this member has sent and put has left it.
  void finish();

 private:
  template <class Start>
  void submit(Proxy::FlushPolicy policy, Start start) {
    owner_.proxy().submit(start, policy, "a collective", Channel::collectives);
  }
  Location at(Symmetric buffer, int member) const;
  WaitInfo awaited() const;
  /// The digest of the buffers, and below it that of the rest of the call.
  uint64_t subject() const {
    return uint64_t{call.buffers} << 32 | (Step{0, call}.digest() - call.buffers);
  }
  [[noreturn]] void fail_mismatch(int member, uint64_t their_subject) const;

  Collectives& owner_;
  Pending outgoing_;
  uint32_t barriers_ = 0;
};

void allreduce(HierarchicalCollective& collective, Reducer reducer);
void reducescatter(HierarchicalCollective& collective, Reducer reducer);

}  // namespace oneside::network
