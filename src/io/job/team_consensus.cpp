#include "io/job/team_consensus.hpp"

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
  // The lowest rank makes the highest word.
  const uint64_t mine =
      failure ? static_cast<uint64_t>(members_.size - members_.rank) << 32 | failure->number() : 0;
  const uint64_t first = allreduce_max({mine})[0];
  if (failure && first == mine) {
    say(fmt::format("PE {}: {}: {}", team_call_.job.my_pe(), team_call_.call, failure->what()));
  }
  number_ = static_cast<int>(first & UINT32_MAX);
  return first == 0;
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
