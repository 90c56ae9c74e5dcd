#include <fcntl.h>

#include <algorithm>
#include <deque>

#include "io/engine.hpp"
#include "io/job/team_consensus.hpp"
#include "runtime/rma.hpp"

namespace oneside::io {
namespace {

/// A member passes on one segment of its share while it reads the next few.
constexpr size_t kSegmentBytes = 64 * MiB;
constexpr size_t kSegmentsAhead = 3;

class Load {
 public:
  Load(const TeamCall& team_call, void* dest, size_t size, const char* path, int64_t offset)
      : team_call_(team_call),
        consensus_(team_call),
        dest_(static_cast<char*>(dest)),
        size_(size),
        path_(path),
        offset_(offset) {}

  int64_t run() {
    // A save may replace the file while the members open it, and all must read the same one.
    for (int tries = 1;; ++tries) {
      if (!consensus_.step([&] { open(tries); })) return consensus_.error();
      if (consensus_.allreduce_max({was_replaced()})[0] == 0) break;
    }
    const std::optional<std::string> difference = find_difference();
    const bool loaded = consensus_.step([&] {
      if (difference) throw Failure(EINVAL, *difference);
      read_and_forward();
    });
    return loaded ? static_cast<int64_t>(bytes_) : consensus_.error();
  }

 private:
  void open(int tries) {
    constexpr int kMaxTries = 100;
    team_call_.quiet();  // An earlier put must not land on what is loaded.
    require_arguments(path_, dest_, size_);
    if (offset_ < 0) fail(Errc::invalid_argument, "the offset is {}; give 0 or more", offset_);
    if (tries > kMaxTries) throw Failure(ESTALE, fmt::format("{} keeps being replaced", path_));
    file_ = File::open(path_, O_RDONLY);
    const size_t file_size = file_->size().value_or(SIZE_MAX);
    bytes_ = std::min(size_, file_size - std::min<size_t>(file_size, offset_));
    if (bytes_ == 0) return;
    team_call_.job.locate(dest_, bytes_);
    // Before the barrier, since the others write here too.
    await_earlier_copies(locate(dest_));
  }

  bool was_replaced() const {
    struct stat now {};
    return ::stat(path_, &now) == 0 && !file_->is(now);
  }

  /// The same number on every PE for the same symmetric address.
  uint64_t symmetric_offset_of_dest() const {
    if (bytes_ == 0) return 0;
    const StaticSegment& statics = team_call_.job.static_segment();
    const uint64_t in_statics = address_of(dest_) - address_of(statics.begin);
    if (in_statics < statics.bytes) return ~in_statics;
    return address_of(dest_) - address_of(team_call_.job.heap_start().local);
  }

  std::optional<std::string> find_difference() const {
    const uint64_t offset = offset_;
    const uint64_t dest = symmetric_offset_of_dest();
    const auto most =
        consensus_.allreduce_max({offset, ~offset, size_, ~size_, bytes_, ~bytes_, dest, ~dest});
    const auto differ = [&](size_t i) { return most[i] != ~most[i + 1]; };
    const auto range = [&](size_t i) {
      return fmt::format("from {} to {}", ~most[i + 1], most[i]);
    };
    if (differ(0)) return fmt::format("the PEs give offsets {}; give the same on all", range(0));
    if (differ(2)) return fmt::format("the PEs give sizes {}; give the same on all", range(2));
    if (differ(4)) {
      return fmt::format("the PEs find {} bytes in {}; give all the same file", range(4), path_);
    }
    if (differ(6)) return "the PEs give different buffers; give the same symmetric address on all";
    return std::nullopt;
  }

  /// Shares are split at page boundaries of the file, so that no page is read twice.
  size_t start_of_share(int rank) const {
    if (rank == 0) return 0;
    const size_t even = divide_up<size_t>(bytes_, consensus_.members().size) * rank;
    return std::min(bytes_, round_up(offset_ + even, page_size()) - offset_);
  }

  void read_and_forward() const {
    const Members& members = consensus_.members();
    const size_t end = start_of_share(members.rank + 1);
    const BufferRef buffer = locate(dest_);
    const auto length_at = [&](size_t at) {
      return std::min(end - at, kSegmentBytes - (offset_ + at) % kSegmentBytes);
    };
    std::deque<PendingRequest> reads;
    const auto forward_all = [&] {
      for (size_t at = start_of_share(members.rank), ahead = at; at < end; at += length_at(at)) {
        for (; ahead < end && reads.size() < kSegmentsAhead; ahead += length_at(ahead)) {
          reads.emplace_back(
              Request{file_, Direction::read, buffer + ahead, length_at(ahead), offset_ + ahead});
        }
        if (reads.front().finish() < length_at(at)) {
          throw Failure(EIO, fmt::format("{} became shorter while it was read", path_));
        }
        reads.pop_front();
        for (int step = 1; step < members.size; ++step) {
          rma::put(team_call_.job, {team_call_.call}, dest_ + at, dest_ + at, length_at(at), 1,
                   members.pe((members.rank + step) % members.size), Mode::nbi);
        }
      }
    };
    // Even after a failure, nothing may reach a member's buffer once the call has returned there.
    try {
      forward_all();
    } catch (const Error&) {
      team_call_.quiet();
      throw;
    }
    team_call_.quiet();
  }

  const TeamCall& team_call_;
  TeamConsensus consensus_;
  char* dest_;
  size_t size_;
  const char* path_;
  int64_t offset_;
  std::shared_ptr<File> file_;
  size_t bytes_ = 0;  ///< `size_`, less what lies past the end of the file.
};

}  // namespace

int64_t load(const TeamCall& team_call, void* dest, size_t size, const char* path, int64_t offset) {
  return Load(team_call, dest, size, path, offset).run();
}

}  // namespace oneside::io
