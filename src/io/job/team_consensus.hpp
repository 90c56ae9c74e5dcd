#pragma once

#include <vector>

#include "io/failure.hpp"
#include "io/job/collective.hpp"

namespace oneside::io {

/// Agreement among a team's members. Every method is collective, and is a barrier.
class TeamConsensus {
 public:
  explicit TeamConsensus(const TeamCall& team_call)
      : team_call_(team_call), members_(team_call.job.teams().members(team_call.team)) {}

  const Members& members() const { return members_; }

  /// Runs `body`. If it throws on any member this returns false on all, and the lowest of those
  /// says why.
  bool step(const std::function<void()>& body);
  /// After a step has failed: minus its errno.
  int64_t error() const { return -number_; }

  /// For each of `values`, the highest that any member has.
  std::vector<uint64_t> allreduce_max(std::vector<uint64_t> values) const;
  /// Every member's `value`, in rank order.
  std::vector<uint64_t> allgather(uint64_t value) const;

 private:
  const TeamCall& team_call_;
  Members members_;
  int number_ = 0;
};

/// Throws unless `path` is a string and `buffer` a place for `bytes`.
void require_arguments(const char* path, const void* buffer, size_t bytes);

}  // namespace oneside::io
