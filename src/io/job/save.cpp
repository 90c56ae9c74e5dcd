#include <numeric>

#include "io/atomic_file.hpp"
#include "io/engine.hpp"
#include "io/job/team_consensus.hpp"
#include "io/limits.hpp"
#include "platform/settings.hpp"

namespace oneside::io {

int64_t save(const TeamCall& team_call, const void* source, size_t size, const char* path) {
  TeamConsensus consensus(team_call);
  const int rank = consensus.members().rank;
  BufferRef buffer;
  const bool valid = consensus.step([&] {
    team_call.quiet();  // So the members' earlier puts to each other's parts are saved too.
    require_arguments(path, source, size);
    buffer = locate(source);
    // CUDA takes the whole heap's addresses for one allocation, so the job has to check those.
    if (team_call.job.find(source, 1).local != nullptr) team_call.job.locate(source, size);
    if (size > std::min<size_t>(buffer.room, INT64_MAX / kMaxPes)) {
      fail(Errc::invalid_argument, "the buffer is smaller than the size, {} bytes", size);
    }
  });
  if (!valid) return consensus.error();
  const std::vector<uint64_t> sizes = consensus.allgather(size);
  const uint64_t offset = std::accumulate(sizes.begin(), sizes.begin() + rank, uint64_t{0});
  const uint64_t total = std::accumulate(sizes.begin() + rank, sizes.end(), offset);

  std::unique_ptr<AtomicFile> new_file;  // Only the first member has one.
  const bool started = consensus.step([&] {
    if (rank == 0) new_file = std::make_unique<AtomicFile>(path, total);
  });
  if (!started) return consensus.error();
  const uint64_t token = consensus.allreduce_max({new_file ? new_file->token() : 0})[0];

  const bool written = consensus.step([&] {
    if (size == 0) return;
    const auto temp = AtomicFile::open_temp(path, token);
    await_earlier_copies(buffer);
    perform({temp, Direction::write, buffer, size, offset, limits().bypass_cache});
    temp->flush();
  });
  const int64_t error = consensus.error();
  // One more step either way, so that no member returns before a failed file is removed.
  const bool committed = consensus.step([&] {
    const auto ending = std::move(new_file);
    if (ending && written) ending->commit();
  });
  if (!written) return error;
  return committed ? static_cast<int64_t>(total) : consensus.error();
}

}  // namespace oneside::io
