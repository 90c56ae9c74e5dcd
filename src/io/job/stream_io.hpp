#pragma once

#include <map>
#include <set>

#include "heap/range_allocator.hpp"
#include "io/job/stream.hpp"
#include "io/job/stream_io_slot.hpp"

namespace oneside::io {

class StreamIo;

/// The pinned memory that every StreamIo shares. Its mutex guards them too, and is never held in a
/// call to CUDA.
///
/// Streams share hardware queues, so a call that holds a bounce buffer may be stuck behind an
/// earlier one that waits for a bounce buffer. The first half of the bounce buffers is therefore
/// kept for the oldest call, which is behind none. The other half goes to whichever comes.
struct StreamIoPool {
  StreamIoPool();

  BounceMemory slots;
  BounceMemory buffers;
  size_t reserved_bytes;
  size_t round_bytes;
  BufferPool free_slots;

  std::mutex mutex;

  RangeAllocator free_buffers;
  uint64_t calls_made = 0;
  // By the order in which they were made.
  std::set<uint64_t> unfinished;  ///< Only those that have rounds.
  std::map<uint64_t, std::shared_ptr<StreamIo>> waiting_for_buffer;
};

/// The CPU's side of a StreamCall. Its stream holds, in order,
///
///     arrive()
///     for each round { wait for gate(round); copy kernel; arrive() }
///     wait for end()
///
/// The file's data passes through the two halves of a bounce buffer, so the disk works on one round
/// while the GPU copies another. A call on host memory has no rounds. Nothing here blocks or calls
/// CUDA.
class StreamIo : public std::enable_shared_from_this<StreamIo> {
 public:
  /// Waits for a slot. `buffers_on_gpu` is where kernels find the pool's bounce buffers.
  StreamIo(StreamIoPool& pool, StreamCall call, char* buffers_on_gpu);

  size_t rounds() const { return planned_rounds_; }
  StreamIoSlot& slot() const { return *slot_; }
  uint32_t gate(size_t round) const { return first_gate_ + static_cast<uint32_t>(round); }
  uint32_t end() const { return gate(planned_rounds_); }

  /// Keeps it alive until the call has ended. The stream may call arrive() from now on.
  void launch();
  void arrive();
  /// For when the stream took only `arrivals` of its calls of arrive(). Nothing is then reported.
  void abandon(size_t arrivals);

 private:
  size_t half_bytes() const;
  size_t bounce_bytes() const { return half_bytes() * std::min<size_t>(planned_rounds_, 2); }
  Request part(size_t round) const;
  bool is_cut_short() const { return outcome_.failure || at_end_of_file_; }

  void begin();
  void advance();
  void start_io(Request request, size_t round);
  void count_io();
  void open_gate(size_t round);
  void finish();
  static void admit_waiters(StreamIoPool& pool);

  StreamIoPool& pool_;
  StreamCall call_;
  char* buffers_on_gpu_;
  const size_t planned_rounds_;
  BufferPool::Lease slot_lease_;  ///< Until the call has ended.
  StreamIoSlot* const slot_;
  const uint32_t first_gate_;
  uint64_t number_ = 0;

  std::shared_ptr<StreamIo> self_;
  Request request_{};
  std::optional<size_t> bounce_offset_;  ///< In the pool's buffers.
  size_t rounds_ = planned_rounds_;
  bool abandoned_ = false;
  size_t arrivals_ = 0;
  size_t opened_ = 0;
  size_t io_started_ = 0;
  size_t io_counted_ = 0;  ///< Rounds are counted in order, though two may end in either.
  std::optional<IoResult> uncounted_[2];
  size_t bytes_of_[2] = {};
  bool at_end_of_file_ = false;
  IoResult outcome_;
};

}  // namespace oneside::io
