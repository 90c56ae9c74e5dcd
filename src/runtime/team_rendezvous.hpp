#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "oneside/primitives/atomic.hpp"
#include "oneside/primitives/team.hpp"
#include "topology/path_table.hpp"

namespace oneside {

class Network;

/// Where PEs that share only an id find each other. Each posts a request in its slot, and its
/// number in the directory of a PE that follows from the id and its rank. So it reads as many slots
/// as the team has members, however large the job.
class TeamRendezvous {
 public:
  static constexpr size_t kBytes = 128;

  /// `slot` is kBytes of symmetric host memory.
  TeamRendezvous(Symmetric slot, const PathTable& paths) : slot_(slot), paths_(paths) {}

  /// Lets PEs of other islands read this one's request, and this one theirs.
  void connect(Network& network);

  /// Waits until `size` PEs have entered with `id`, and returns them by rank. Throws if they
  /// contradict each other.
  std::vector<int> enter(const char* call, uint64_t id, int size, int rank);

  /// Call once every member has returned from enter().
  void leave(const char* call);

 private:
  struct JoinRequest {
    uint64_t id;
    uint32_t size;  ///< Written last; 0 for no request.
    uint32_t rank;
  };

  /// Each entry is 0, or one more than the number of a PE. The job's have one in use on average.
  using Directory = std::array<uint32_t, 28>;
  struct Slot {
    JoinRequest request;
    Directory directory;
  };
  static_assert(sizeof(Slot) == kBytes);

  Slot& own() const { return *reinterpret_cast<Slot*>(slot_.local); }
  /// The PE whose directory has the claims to `rank`.
  int home_of(int rank) const;
  void post(const char* call);
  Directory directory_of(const char* call, int pe) const;
  /// On `pe`'s copy of a `word` of the slot.
  template <class Word>
  Word update(const char* call, int pe, Word& word, AtomicOp op = AtomicOp::fetch,
              Word operand = 0) const;

  Symmetric slot_;
  const PathTable& paths_;
  Network* network_ = nullptr;
  uint32_t* entry_ = nullptr;  ///< This PE's in its home's directory, if it has one.
};

}  // namespace oneside
