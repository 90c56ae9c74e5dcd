#include "io/job/team_consensus.hpp"

#include "platform/first_failure.hpp"
#include "platform/log.hpp"

namespace oneside::io {

bool TeamConsensus::step(const std::function<void()>& body) {
  std::optional<Failure> failure;
  try {
    body();
  } catch (const Error& error) {
    if (error.code() == Errc::peer_lost) throw;
    failure = Failure::current();
  }
  const auto first =
      first_failure(members_.rank, failure ? std::optional(failure->number()) : std::nullopt,
                    [&](uint64_t word) { return allreduce_max({word})[0]; });
  if (failure && first && first->rank == members_.rank) {
    say(fmt::format("PE {}: {}: {}", team_call_.job.my_pe(), team_call_.call, failure->what()));
  }
  number_ = first ? first->code : 0;
  return !first;
}

std::vector<uint64_t> TeamConsensus::allreduce_max(std::vector<uint64_t> values) const {
  team_call_.job.note_collective(team_call_.call);
  team_call_.job.teams().highest(team_call_.call, team_call_.team, values);
  return values;
}

std::vector<uint64_t> TeamConsensus::allgather(uint64_t value) const {
  std::vector<uint64_t> values(members_.size);
  values[members_.rank] = value;
  return allreduce_max(std::move(values));
}

void require_arguments(const char* path, const void* buffer, size_t bytes) {
  if (path == nullptr) fail(Errc::invalid_argument, "the path is NULL; name a file");
  if (buffer == nullptr && bytes != 0) {
    fail(Errc::invalid_argument, "the buffer is NULL; pass one of {} bytes", bytes);
  }
}

}  // namespace oneside::io
