#include <fcntl.h>

#include <algorithm>
#include <deque>

#include "io/engine.hpp"
#include "io/job/team_consensus.hpp"

namespace oneside::files {
namespace {

using io::Failure;

/// A member passes on one segment of its share while it reads the next few.
constexpr size_t kSegmentBytes = 64 * MiB;
constexpr size_t kSegmentsAhead = 3;

class Load {
 public:
  Load(const Callers& callers, void* dest, size_t size, const char* path, int64_t offset)
      : callers_(callers),
        accord_(callers),
        dest_(static_cast<char*>(dest)),
        size_(size),
        path_(path),
        offset_(offset) {}

  int64_t run() {
    // A save may replace the file while the members open it, and all must read the same one.
    for (int tries = 1;; ++tries) {
      if (!accord_.step([&] { open(tries); })) return accord_.refusal();
      if (accord_.highest({was_replaced()})[0] == 0) break;
    }
    const std::optional<std::string> difference = find_difference();
    const bool loaded = accord_.step([&] {
      if (difference) throw Failure(EINVAL, *difference);
      read_and_pass_on();
    });
    return loaded ? static_cast<int64_t>(bytes_) : accord_.refusal();
  }

 private:
  void open(int tries) {
    constexpr int kMostTries = 100;
    callers_.quiet();  // An earlier put must not land on what is loaded.
    require_arguments(path_, dest_, size_);
    if (offset_ < 0) fail(Errc::invalid_argument, "the offset is {}; give 0 or more", offset_);
    if (tries > kMostTries) throw Failure(ESTALE, fmt::format("{} keeps being replaced", path_));
    file_ = io::File::open(path_, O_RDONLY);
    const size_t file_size = file_->size().value_or(SIZE_MAX);
    bytes_ = std::min(size_, file_size - std::min<size_t>(file_size, offset_));
    if (bytes_ == 0) return;
    callers_.job.locate(dest_, bytes_);
    // Before the members meet, since the others write here too.
    io::await_earlier_copies(io::locate(dest_));
  }

  bool was_replaced() const {
    struct stat now {};
    return ::stat(path_, &now) == 0 && !file_->is(now);
  }

  /// The same number on every PE for the same symmetric address.
  uint64_t place_of_dest() const {
    if (bytes_ == 0) return 0;
    const StaticSegment& statics = callers_.job.static_segment();
    const uint64_t in_statics = address_of(dest_) - address_of(statics.begin);
    if (in_statics < statics.bytes) return ~in_statics;
    return address_of(dest_) - address_of(callers_.job.heap_start().local);
  }

  std::optional<std::string> find_difference() const {
    const uint64_t offset = offset_;
    const uint64_t place = place_of_dest();
    const auto most =
        accord_.highest({offset, ~offset, size_, ~size_, bytes_, ~bytes_, place, ~place});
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

  /// Shares meet at page boundaries of the file, so that no page is read twice.
  size_t start_of_share(int rank) const {
    if (rank == 0) return 0;
    const size_t even = divide_up<size_t>(bytes_, accord_.members().size) * rank;
    return std::min(bytes_, round_up(offset_ + even, page_size()) - offset_);
  }

  void read_and_pass_on() const {
    const Members& members = accord_.members();
    const size_t end = start_of_share(members.rank + 1);
    const io::BufferRef place = io::locate(dest_);
    const auto length_at = [&](size_t at) {
      return std::min(end - at, kSegmentBytes - (offset_ + at) % kSegmentBytes);
    };
    std::deque<io::Pending> reads;
    const auto pass_on_all = [&] {
      for (size_t at = start_of_share(members.rank), ahead = at; at < end; at += length_at(at)) {
        for (; ahead < end && reads.size() < kSegmentsAhead; ahead += length_at(ahead)) {
          reads.emplace_back(io::Request{file_, io::Direction::read, place + ahead,
                                         length_at(ahead), offset_ + ahead});
        }
        if (reads.front().finish() < length_at(at)) {
          throw Failure(EIO, fmt::format("{} became shorter while it was read", path_));
        }
        reads.pop_front();
        for (int step = 1; step < members.size; ++step) {
          callers_.put(dest_ + at, length_at(at), members.pe((members.rank + step) % members.size));
        }
      }
    };
    // Even after a failure, nothing may reach a member's buffer once the call has returned there.
    try {
      pass_on_all();
    } catch (const Failure&) {
      callers_.quiet();
      throw;
    }
    callers_.quiet();
  }

  const Callers& callers_;
  TeamConsensus accord_;
  char* dest_;
  size_t size_;
  const char* path_;
  int64_t offset_;
  std::shared_ptr<io::File> file_;
  size_t bytes_ = 0;  ///< `size_`, less what lies past the end of the file.
};

}  // namespace

int64_t load(const Callers& callers, void* dest, size_t size, const char* path, int64_t offset) {
  return Load(callers, dest, size, path, offset).run();
}

}  // namespace oneside::files
