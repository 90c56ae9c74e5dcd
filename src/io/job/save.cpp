#include <numeric>

#include "io/atomic_file.hpp"
#include "io/engine.hpp"
#include "io/job/team_consensus.hpp"
#include "io/limits.hpp"
#include "platform/settings.hpp"

namespace oneside::files {

int64_t save(const Callers& callers, const void* source, size_t size, const char* path) {
  TeamConsensus accord(callers);
  const int rank = accord.members().rank;
  io::BufferRef place;
  const bool valid = accord.step([&] {
    callers.quiet();  // So the members' earlier puts to each other's parts are saved too.
    require_arguments(path, source, size);
    place = io::locate(source);
    // CUDA takes the whole heap's addresses for one allocation, so the job has to check those.
    if (callers.job.find(source, 1).local != nullptr) callers.job.locate(source, size);
    if (size > std::min<size_t>(place.room, INT64_MAX / kMaxPes)) {
      fail(Errc::invalid_argument, "the buffer is smaller than the size, {} bytes", size);
    }
  });
  if (!valid) return accord.refusal();
  const std::vector<uint64_t> sizes = accord.gather(size);
  const uint64_t offset = std::accumulate(sizes.begin(), sizes.begin() + rank, uint64_t{0});
  const uint64_t total = std::accumulate(sizes.begin() + rank, sizes.end(), offset);

  std::unique_ptr<io::AtomicFile> replacement;  // Only the first member has one.
  const bool begun = accord.step([&] {
    if (rank == 0) replacement = std::make_unique<io::AtomicFile>(path, total);
  });
  if (!begun) return accord.refusal();
  const uint64_t token = accord.highest({replacement ? replacement->token() : 0})[0];

  const bool written = accord.step([&] {
    if (size == 0) return;
    const auto draft = io::AtomicFile::open_draft(path, token);
    io::await_earlier_copies(place);
    io::perform({draft, io::Direction::write, place, size, offset, io::limits().bypass_cache});
    draft->flush();
  });
  const int64_t refusal = accord.refusal();
  // One more step either way, so that no member returns while a failed draft is still there.
  const bool committed = accord.step([&] {
    const auto ending = std::move(replacement);
    if (ending && written) ending->commit();
  });
  if (!written) return refusal;
  return committed ? static_cast<int64_t>(total) : accord.refusal();
}

}  // namespace oneside::files
