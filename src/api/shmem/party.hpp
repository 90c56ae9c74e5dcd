#pragma once

#include "api/shmem/runtime.hpp"

namespace oneside::openshmem {

/// The PEs of a collective as a program names them: a team, or a deprecated active set.
struct Callers {
  Callers(shmem_team_t handle) : team(handle) {}
  Callers(int first, int log2_stride, int count, long* work)
      : start(first), log_stride(log2_stride), size(count), sync(work), is_active_set(true) {}

  shmem_team_t team = SHMEM_TEAM_INVALID;
  int start = 0;
  int log_stride = 0;
  int size = 0;
  long* sync = nullptr;
  bool is_active_set = false;
};

/// The PEs of one collective call, and how they meet.
///
/// An active set of the whole job uses the world team, unless threads may be in several at once.
/// Any other meets in its pSync. A PE's pSync changes only while that PE is in the call, so it can
/// be used again at once, by any set. One that spans islands meets through the network instead, and
/// its pSync only tells it from others.
class Party {
 public:
  /// Throws unless this PE is one of `callers`.
  Party(Job& job, const char* call, const Callers& callers);

  const Members& members() const { return members_; }
  /// kNoTeam if it meets in a pSync.
  int team() const { return team_; }
  /// `member`'s word for this call, which may be far. It is to be left zero.
  char* note_of(int member) const;

  /// `member`'s copy of `object`, which may be far.
  char* at(Symmetric object, int member) const { return job_.copy_of(object, members_.pe(member)); }
  /// Either address may be far. Members see the bytes after the next host_barrier().
  void copy(void* to, const void* from, size_t bytes) const;
  void copy(const Strided& strided) const;

  /// Returns when all have come with the same `purpose`. A team also carries it out.
  void host_barrier(const Collective& purpose) const;
  /// A meeting that matches only the same `bytes`, `buffers` and `root`.
  void host_barrier(size_t bytes = 0, uint32_t buffers = 0, int root = 0) const {
    host_barrier({.kind = CollectiveKind::barrier,
                  .bytes = bytes,
                  .root = root,
                  .call = call_,
                  .buffers = buffers});
  }
  /// Not for a broadcast without a team.
  void run(const Collective& collective) const;

 private:
  void meet_in_sync(const Collective& purpose) const;
  void run_across_islands(const Collective& collective) const;
  WaitInfo awaiting_the_set() const;

  Job& job_;
  const char* call_;
  int team_;
  Members members_;
  const long* sync_;
  Symmetric shared_sync_{};
  bool set_spans_islands_ = false;
  mutable bool has_far_puts_ = false;
};

}  // namespace oneside::openshmem
