#pragma once

#include "collectives/across_islands.hpp"

namespace oneside::network {

/// One member's part in one collective across islands, and the steps that all kinds are made of.
/// Every member makes the same number of island_barrier() calls, and its area counts them only at
/// the end. So that count tells a hang report which collective a member is in, on any island.
class HierarchicalCollective {
 public:
  /// Up to here, one member of each island handles all of the bytes, in messages.
  static constexpr size_t kSmallBytes = 8 * KiB;

  /// How many islands a member takes from at a time.
  static constexpr int kFanOut = 8;

  using Buffers = std::vector<char*>;

  HierarchicalCollective(Collectives& owner, const TeamTopology& who, const Collective& what,
                         LocalSteps& local_steps)
      : topology(who), call(what), steps(local_steps), owner_(owner) {}

  const TeamTopology& topology;
  const Collective& call;
  LocalSteps& steps;

  int rank() const { return topology.members.rank; }
  int island_count() const { return static_cast<int>(topology.islands.size()); }
  /// Whose turn it is in `island`, for work that its members deal out by `index`.
  int member_of(int island, int index) const {
    return topology.islands[island][index % topology.islands[island].size()];
  }

  /// The destination or the source of this member or a neighbour.
  char* dest(int member) const { return call.dest.at(topology.distances[member]); }
  char* source(int member) const { return call.source.at(topology.distances[member]); }
  /// A place in `buffer` on every member of this island, less those that `skip` accepts.
  Buffers on_neighbours(Symmetric buffer, size_t offset,
                        const std::function<bool(int member)>& skip = {}) const;

  /// Combines `from` into each of `to`, or copies it if it is one buffer.
  void reduce(const Buffers& to, Buffers from, size_t bytes);
  /// The same into host memory, and from it. These take up to Message::kMostBytes.
  Bytes read(const Buffers& from, size_t bytes);
  void write(const Buffers& to, const Bytes& bytes);
  /// Combines parts of equal size, in their order, into each of `to`. With none, returns the
  /// result.
  Bytes reduce(std::vector<Bytes> parts, const Buffers& to = {});
  /// A buffer of Collectives::scratch().
  std::shared_ptr<char> scratch();

  void island_barrier();
  /// Returns once every member of every island has come.
  void barrier();

  void send(int member, Bytes bytes = {});
  /// The next that `member` sent, which has `size` bytes if that is given.
  Bytes receive(int member, std::optional<size_t> size = 0);
  /// Puts bytes into `member`'s destination. A message that is sent later arrives after them.
  void put(int member, size_t offset, char* from, size_t bytes);
  /// Starts to get bytes of `member`'s destination into host memory.
  void get(char* to, int member, size_t offset, size_t bytes, const Done& done);
  /// Describes any wait in this collective.
  WaitInfo awaited() const;

  /// Joins what several islands have, in their order. With `is_last`, only the caller gets that.
  using Merge = std::function<Bytes(std::vector<Bytes> parts, bool is_last)>;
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
  RemoteAddress remote(int member, size_t offset) const {
    return owner_.proxy().remote(topology.members.pe(member), call.dest.local + offset);
  }
  /// The digest of the buffers, and below it that of the rest of the call.
  uint64_t subject() const {
    return uint64_t{call.buffers} << 32 | (Step{0, call}.digest() - call.buffers);
  }
  [[noreturn]] void fail_mismatch(int member, uint64_t their_subject) const;

  Collectives& owner_;
  Pending outgoing_;
  uint32_t barriers_ = 0;
};

void allreduce(HierarchicalCollective& collective);
void reducescatter(HierarchicalCollective& collective);

}  // namespace oneside::network
