#include "io/job/stream_io.hpp"

#include <algorithm>

#include "io/engine.hpp"
#include "io/limits.hpp"
#include "oneside/primitives/processor.hpp"

namespace oneside::files {
namespace {

using io::Direction;
using io::Outcome;
using io::Request;

/// Enough pieces for every thread.
constexpr size_t kMostRoundBytes = 30 * MiB;
constexpr size_t kSlots = 8192;
constexpr size_t kSlotBytes = kSlots * sizeof(StreamIoSlot);

void set_gate(StreamIoSlot& slot, uint32_t value) {
  std::atomic_ref(slot.gate).store(value, std::memory_order_release);
}

}  // namespace

StreamIoPool::StreamIoPool()
    : slots(kSlotBytes),
      stages(io::limits().pinned_half - kSlotBytes),
      kept_bytes(io::page_start(stages.whole().bytes / 2)),
      round_bytes(std::min(kMostRoundBytes, io::page_start(kept_bytes / 2) - page_size())) {
  auto* const first = reinterpret_cast<StreamIoSlot*>(slots.whole().begin);
  for (size_t i = 0; i < kSlots; ++i) free_slots.push_back(first + i);
  free_stages.give(kept_bytes, kept_bytes);
}

StreamIo::StreamIo(StreamIoPool& depot, StreamCall call, char* stages_on_gpu)
    : depot_(depot),
      call_(std::move(call)),
      stages_on_gpu_(stages_on_gpu),
      planned_rounds_(call_.buffer.on_gpu() ? divide_up(call_.most_bytes, depot.round_bytes) : 0) {
  std::unique_lock lock(depot.mutex);
  depot.slot_returned.wait(lock, [&] { return !depot.free_slots.empty(); });
  slot_ = depot.free_slots.back();
  depot.free_slots.pop_back();
  first_gate_ = slot_->gate + 1;
}

void StreamIo::launch() {
  const std::lock_guard lock(depot_.mutex);
  self_ = shared_from_this();
  number_ = ++depot_.calls_made;
  if (planned_rounds_ != 0) depot_.unfinished.insert(number_);
}

void StreamIo::arrive() {
  const std::shared_ptr<StreamIo> alive = shared_from_this();
  const std::lock_guard lock(depot_.mutex);
  if (arrivals_++ == 0) return begin();
  advance();
}

void StreamIo::abandon(size_t arrivals) {
  const std::lock_guard lock(depot_.mutex);
  abandoned_ = true;
  if (!self_) return;
  if (arrivals == 0) return finish();
  rounds_ = arrivals - 1;
  if (stage_) advance();
}

size_t StreamIo::half_bytes() const {
  return round_up(std::min(call_.most_bytes, depot_.round_bytes), page_size()) + page_size();
}

/// Its bytes lie as far into a page of the stage as of the file, which suits O_DIRECT.
Request StreamIo::part(size_t round) const {
  const size_t before = std::min(request_.bytes, round * depot_.round_bytes);
  const size_t place = *stage_ + round % 2 * half_bytes() + request_.offset % page_size();
  return {request_.file,
          request_.direction,
          {depot_.stages.whole().begin + place},
          std::min(request_.bytes - before, depot_.round_bytes),
          request_.offset + before};
}

void StreamIo::begin() {
  outcome_.failure = io::failure_of([&] { request_ = call_.request(); });
  if (planned_rounds_ != 0) {
    depot_.waiting_for_stage.emplace(number_, shared_from_this());
    return admit_waiters(depot_);
  }
  start_io(request_, 0);
  advance();
}

void StreamIo::admit_waiters(StreamIoPool& depot) {
  while (!depot.waiting_for_stage.empty()) {
    const std::shared_ptr<StreamIo> next = depot.waiting_for_stage.begin()->second;
    const bool is_oldest = next->number_ == *depot.unfinished.begin();
    next->stage_ = is_oldest ? 0 : depot.free_stages.take(next->stage_bytes(), page_size());
    if (!next->stage_) return;
    depot.waiting_for_stage.erase(next->number_);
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
  std::optional<Outcome>& outcome = uncounted_[round % 2];
  bytes_of_[round % 2] = request.bytes;
  if (is_cut_short() || request.bytes == 0) {
    outcome.emplace();
    return;
  }
  const auto done = [&outcome, relay = shared_from_this()](Outcome ended) {
    const std::lock_guard lock(relay->depot_.mutex);
    outcome = std::move(ended);
    relay->advance();
  };
  if (auto failure = io::failure_of([&] { io::start(std::move(request), done); })) {
    outcome = {.failure = std::move(failure)};
  }
}

void StreamIo::count_io() {
  for (; uncounted_[io_counted_ % 2]; ++io_counted_) {
    const Outcome ended = *std::exchange(uncounted_[io_counted_ % 2], std::nullopt);
    size_t& bytes = bytes_of_[io_counted_ % 2];
    const size_t wanted = std::exchange(bytes, is_cut_short() || ended.failure ? 0 : ended.bytes);
    if (!outcome_.failure) outcome_.failure = ended.failure;
    outcome_.bytes += bytes;
    at_end_of_file_ = at_end_of_file_ || bytes < wanted;
  }
}

void StreamIo::open_gate(size_t round) {
  const Request staged = part(round);
  char* const stage = stages_on_gpu_ + (staged.memory.address - depot_.stages.whole().begin);
  char* const buffer = request_.memory.address + (staged.offset - request_.offset);
  slot_->moves[round % 2] = call_.direction == Direction::read
                                ? Move{buffer, stage, bytes_of_[round % 2]}
                                : Move{stage, buffer, is_cut_short() ? 0 : staged.bytes};
  set_gate(*slot_, gate(round));
}

void StreamIo::finish() {
  request_.file = nullptr;
  if (!abandoned_) call_.done(std::move(outcome_));
  call_.request = nullptr;
  call_.done = nullptr;
  slot_->moves[0] = slot_->moves[1] = {};
  set_gate(*slot_, end());
  // An abandoned call may have left a kernel in the stream that has yet to read its slot.
  if (!abandoned_) depot_.free_slots.push_back(slot_);
  depot_.slot_returned.notify_one();
  self_ = nullptr;
  depot_.unfinished.erase(number_);
  if (stage_ >= depot_.kept_bytes) depot_.free_stages.give(*stage_, stage_bytes());
  admit_waiters(depot_);
}

}  // namespace oneside::files
