#include "io/job/stream_io.hpp"

#include <algorithm>

#include "io/engine.hpp"
#include "io/limits.hpp"
#include "oneside/primitives/processor.hpp"

namespace oneside::io {
namespace {

/// Enough pieces for every thread.
constexpr size_t kMaxRoundBytes = 30 * MiB;
constexpr size_t kSlots = 8192;
constexpr size_t kSlotBytes = kSlots * sizeof(StreamIoSlot);

void set_gate(StreamIoSlot& slot, uint32_t value) {
  std::atomic_ref(slot.gate).store(value, std::memory_order_release);
}

}  // namespace

StreamIoPool::StreamIoPool()
    : slots(kSlotBytes),
      buffers(limits().pinned_half - kSlotBytes),
      reserved_bytes(page_start(buffers.whole().bytes / 2)),
      round_bytes(std::min(kMaxRoundBytes, page_start(reserved_bytes / 2) - page_size())),
      free_slots(slots.whole().begin, kSlots, sizeof(StreamIoSlot)) {
  free_buffers.give(reserved_bytes, reserved_bytes);
}

StreamIo::StreamIo(StreamIoPool& pool, StreamCall call, char* buffers_on_gpu)
    : pool_(pool),
      call_(std::move(call)),
      buffers_on_gpu_(buffers_on_gpu),
      planned_rounds_(call_.buffer.on_gpu() ? divide_up(call_.max_bytes, pool.round_bytes) : 0),
      slot_lease_(pool.free_slots.acquire()),
      slot_(reinterpret_cast<StreamIoSlot*>(slot_lease_.get())),
      first_gate_(slot_->gate + 1) {}

void StreamIo::launch() {
  const std::lock_guard lock(pool_.mutex);
  self_ = shared_from_this();
  number_ = ++pool_.calls_made;
  if (planned_rounds_ != 0) pool_.unfinished.insert(number_);
}

void StreamIo::arrive() {
  const std::shared_ptr<StreamIo> alive = shared_from_this();
  const std::lock_guard lock(pool_.mutex);
  if (arrivals_++ == 0) return begin();
  advance();
}

void StreamIo::abandon(size_t arrivals) {
  const std::lock_guard lock(pool_.mutex);
  abandoned_ = true;
  if (!self_) return;
  if (arrivals == 0) return finish();
  rounds_ = arrivals - 1;
  if (bounce_offset_) advance();
}

size_t StreamIo::half_bytes() const {
  return round_up(std::min(call_.max_bytes, pool_.round_bytes), page_size()) + page_size();
}

/// Its bytes lie as far into a page of the bounce buffer as of the file, which suits O_DIRECT.
Request StreamIo::part(size_t round) const {
  const size_t before = std::min(request_.bytes, round * pool_.round_bytes);
  const size_t place = *bounce_offset_ + round % 2 * half_bytes() + request_.offset % page_size();
  return {request_.file,
          request_.direction,
          {pool_.buffers.whole().begin + place},
          std::min(request_.bytes - before, pool_.round_bytes),
          request_.offset + before};
}

void StreamIo::begin() {
  outcome_.failure = failure_of([&] { request_ = call_.request(); });
  if (planned_rounds_ != 0) {
    pool_.waiting_for_buffer.emplace(number_, shared_from_this());
    return admit_waiters(pool_);
  }
  start_io(request_, 0);
  advance();
}

void StreamIo::admit_waiters(StreamIoPool& pool) {
  while (!pool.waiting_for_buffer.empty()) {
    const std::shared_ptr<StreamIo> next = pool.waiting_for_buffer.begin()->second;
    const bool is_oldest = next->number_ == *pool.unfinished.begin();
    next->bounce_offset_ =
        is_oldest ? 0 : pool.free_buffers.take(next->bounce_bytes(), page_size());
    if (!next->bounce_offset_) return;
    pool.waiting_for_buffer.erase(next->number_);
    next->advance();
  }
}

void StreamIo::advance() {
  const bool reads = call_.direction == Direction::read;
  const size_t copied = arrivals_ - 1;
  // A half is filled only once the round before the last has left it.
  count_io();
  while (io_started_ < std::min(rounds_, reads ? copied + 2 : copied)) {
    start_io(part(io_started_), io_started_);
    count_io();
  }
  while (opened_ < std::min(rounds_, reads ? io_counted_ : io_counted_ + 2)) open_gate(opened_++);
  if (copied == rounds_ && io_counted_ == io_started_) finish();
}

void StreamIo::start_io(Request request, size_t round) {
  ++io_started_;
  std::optional<IoResult>& outcome = uncounted_[round % 2];
  bytes_of_[round % 2] = request.bytes;
  if (is_cut_short() || request.bytes == 0) {
    outcome.emplace();
    return;
  }
  const auto done = [&outcome, transfer = shared_from_this()](IoResult ended) {
    const std::lock_guard lock(transfer->pool_.mutex);
    outcome = std::move(ended);
    transfer->advance();
  };
  if (auto failure = failure_of([&] { start(std::move(request), done); })) {
    outcome = {.failure = std::move(failure)};
  }
}

void StreamIo::count_io() {
  for (; uncounted_[io_counted_ % 2]; ++io_counted_) {
    const IoResult ended = *std::exchange(uncounted_[io_counted_ % 2], std::nullopt);
    size_t& bytes = bytes_of_[io_counted_ % 2];
    const size_t wanted = std::exchange(bytes, is_cut_short() || ended.failure ? 0 : ended.bytes);
    if (!outcome_.failure) outcome_.failure = ended.failure;
    outcome_.bytes += bytes;
    at_end_of_file_ = at_end_of_file_ || bytes < wanted;
  }
}

void StreamIo::open_gate(size_t round) {
  const Request staged = part(round);
  char* const bounce = buffers_on_gpu_ + (staged.memory.address - pool_.buffers.whole().begin);
  char* const buffer = request_.memory.address + (staged.offset - request_.offset);
  slot_->copies[round % 2] = call_.direction == Direction::read
                                 ? CopyArgs{buffer, bounce, bytes_of_[round % 2]}
                                 : CopyArgs{bounce, buffer, is_cut_short() ? 0 : staged.bytes};
  set_gate(*slot_, gate(round));
}

void StreamIo::finish() {
  request_.file = nullptr;
  if (!abandoned_) call_.done(std::move(outcome_));
  call_.request = nullptr;
  call_.done = nullptr;
  slot_->copies[0] = slot_->copies[1] = {};
  set_gate(*slot_, end());
  // An abandoned call may have left a kernel in the stream that has yet to read its slot.
  if (abandoned_) std::ignore = slot_lease_.release();
  slot_lease_.reset();
  self_ = nullptr;
  pool_.unfinished.erase(number_);
  if (bounce_offset_ >= pool_.reserved_bytes)
    pool_.free_buffers.give(*bounce_offset_, bounce_bytes());
  admit_waiters(pool_);
}

}  // namespace oneside::io
