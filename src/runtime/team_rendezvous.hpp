#pragma once

#include <cstdint>
#include <vector>

#include "oneside/primitives/team.hpp"
#include "topology/path_table.hpp"

namespace oneside {

class Network;

/// Where PEs that share only an id find each other. Each posts a request in its slot.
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
  void leave();

 private:
  struct JoinRequest {
    uint64_t id;
    uint32_t size;  ///< Written last; 0 for no request.
    uint32_t rank;
  };

  JoinRequest& own() const { return *reinterpret_cast<JoinRequest*>(slot_.local); }
  template <class Word>
  Word read(const char* call, int pe, Word JoinRequest::*field) const;

  Symmetric slot_;
  const PathTable& paths_;
  Network* network_ = nullptr;
};

}  // namespace oneside
