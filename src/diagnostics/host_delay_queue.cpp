#include "diagnostics/host_delay_queue.hpp"

#include <algorithm>

#include "diagnostics/abort.hpp"
#include "diagnostics/threads.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostHeld = 64;
constexpr auto kLeastDelay = 500us;
constexpr auto kMostDelay = 2000us;
constexpr auto kLingerTime = 200us;

}  // namespace

HostDelayQueue::HostDelayQueue(uint64_t seed, const std::function<void()>& start_thread)
    : dice_(seed), order_(~seed), thread_(start_own_thread([this, start_thread] {
        try {
          start_thread();
          serve();
        } catch (const std::exception& error) {
          abort_on_error(nullptr, "a transfer that --check held back", error);
        }
      })) {}

HostDelayQueue::~HostDelayQueue() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

bool HostDelayQueue::chooses(Kind kind) {
  const std::lock_guard lock(mutex_);
  // Data is nearly always held, and what may announce it half of the time.
  return dice_() % 8 < (kind == Kind::put || kind == Kind::get ? 7U : 4U);
}

void HostDelayQueue::hold(const Operation& operation, std::function<void()> carry_out_later) {
  const std::lock_guard lock(mutex_);
  if (operation.word != nullptr) {
    carry_out_each([&](const Held& held) { return held.operation.is_on_word_of(operation); });
  }
  const auto delay = kLeastDelay + dice_() % 1024 * (kMostDelay - kLeastDelay) / 1024;
  held_.push_back({operation, fences_, Clock::now() + delay, std::move(carry_out_later)});
  if (held_.size() == 1) changed_.notify_one();
  if (held_.size() > kMostHeld) carry_out(order_() % held_.size());
}

/// In a random order.
template <class Predicate>
void HostDelayQueue::carry_out_each(Predicate chosen) {
  while (!held_.empty()) {
    std::rotate(held_.begin(), held_.begin() + order_() % held_.size(), held_.end());
    const auto next = std::ranges::find_if(held_, chosen);
    if (next == held_.end()) return;
    carry_out(next - held_.begin());
  }
}

void HostDelayQueue::carry_out_fenced(int pe, uint64_t fences) {
  carry_out_each([=](const Held& held) {
    return held.operation.pe == pe && held.operation.kind != Kind::get && held.fences < fences;
  });
}

void HostDelayQueue::carry_out(size_t index) {
  const Held held = std::move(held_[index]);
  held_.erase(held_.begin() + static_cast<ptrdiff_t>(index));
  carry_out_fenced(held.operation.pe, held.fences);
  std::this_thread::sleep_until(linger_until_);
  held.carry_out();
  note_overtaking(held.operation.kind);
}

void HostDelayQueue::note_overtaking(Kind kind) {
  if (kind != Kind::put && kind != Kind::get && !held_.empty()) {
    linger_until_ = Clock::now() + kLingerTime;
  }
}

void HostDelayQueue::make_way_for(const Operation& operation) {
  const std::lock_guard lock(mutex_);
  carry_out_fenced(operation.pe, fences_);
  if (operation.word != nullptr) {
    carry_out_each([&](const Held& held) { return held.operation.is_on_word_of(operation); });
  }
  note_overtaking(operation.kind);
}

void HostDelayQueue::fence() {
  const std::lock_guard lock(mutex_);
  ++fences_;
}

void HostDelayQueue::complete_puts() {
  const std::lock_guard lock(mutex_);
  carry_out_each([](const Held& held) { return held.operation.kind != Kind::get; });
}

void HostDelayQueue::complete_all() {
  const std::lock_guard lock(mutex_);
  carry_out_each([](const Held&) { return true; });
}

void HostDelayQueue::serve() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    carry_out_each([now = Clock::now()](const Held& held) { return held.due <= now; });
    if (held_.empty()) {
      changed_.wait(lock);
    } else {
      // A copy, since the operation may be gone before the wait ends.
      const Clock::time_point due = std::ranges::min_element(held_, {}, &Held::due)->due;
      changed_.wait_until(lock, due);
    }
  }
}

}  // namespace oneside
