#pragma once

#include <cstdint>
#include <vector>

#include "heap/shared_segment.hpp"

namespace oneside {

class Network;

/// Where PEs that share only an id find each other. Each posts a notice at the start of its slot.
class TeamRendezvous {
 public:
  static constexpr size_t kBytes = 128;

  TeamRendezvous(const SharedSegment& segment, int my_pe, int n_pes)
      : segment_(segment), my_pe_(my_pe), n_pes_(n_pes) {}

  /// Lets PEs of other islands read this one's notice, and this one theirs.
  void connect(Network& network);

  /// Waits until `size` PEs have entered with `id`, and returns them by rank. Throws if they
  /// contradict each other.
  std::vector<int> enter(const char* call, uint64_t id, int size, int rank);

  /// Call once every member has returned from enter().
  void leave();

 private:
  struct JoinRequest {
    uint64_t id;
    uint32_t size;  ///< Written last; 0 for no notice.
    uint32_t rank;
  };

  JoinRequest& request(int pe) const { return *reinterpret_cast<JoinRequest*>(segment_.slot(pe)); }
  template <class Word>
  Word read(const char* call, int pe, Word JoinRequest::*field) const;

  const SharedSegment& segment_;
  Network* network_ = nullptr;
  int my_pe_;
  int n_pes_;
};

}  // namespace oneside
