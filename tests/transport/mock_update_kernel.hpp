#pragma once

#include <ranges>

#include "transport/mock_gpu.hpp"
#include "transport/update_batch.hpp"

namespace oneside::testing {

/// A thread in the place of the kernel. It applies each phase backwards, which is as wrong as the
/// real one may be.
class MockUpdateKernel final : public network::UpdateKernel {
 public:
  struct State {
    std::atomic<bool> has_room = true;
    std::atomic<int> batches = 0;
  };

  /// Where the mock GPU that has `heap` keeps its one gate.
  static AtomicGate* gate_of(char* heap) {
    return reinterpret_cast<AtomicGate*>(heap + kBehind - 2 * MiB);
  }

  MockUpdateKernel(MockMemory& memory, int gpu, State& state)
      : writes_(memory.writes_to(memory.of(gpu))), gate_(gate_of(memory.of(gpu))), state_(state) {}

  UpdateQueue& queue() override { return *queue_; }
  std::span<AtomicGate* const> gates() const override { return {&gate_, 1}; }
  void launch(uint32_t number) override {
    thread_ = std::jthread([this, number](const std::stop_token& stop) { serve(number, stop); });
  }
  bool has_failed() const override { return false; }
  std::chrono::nanoseconds patience() const override {
    return std::chrono::seconds(state_.has_room ? 60 : 0);
  }

 private:
  void serve(uint32_t number, const std::stop_token& stop) {
    for (Waiter waiter; !state_.has_room; waiter.pause()) {
      if (stop.stop_requested()) return;
    }
    uint64_t last = queue_->begin(number);
    for (int idle = 0; idle < 100; ++idle, std::this_thread::yield()) {
      const uint64_t batch = queue_->next(last);
      if (batch == 0) continue;
      const std::span updates(queue_->updates, UpdateQueue::updates_in(batch));
      for (size_t at = 0; at < updates.size(); at += UpdateQueue::kWindow) {
        apply_window(
            updates.subspan(at, std::min<size_t>(UpdateQueue::kWindow, updates.size() - at)));
      }
      ++state_.batches;
      queue_->finish(last = batch);
    }
    queue_->end(number);
  }

  void apply_window(std::span<Update> window) const {
    std::vector<Update*> order;
    for (Update& update : std::views::reverse(window)) order.push_back(&update);
    std::ranges::stable_sort(order, {}, &Update::phase);
    for (Update* const update : order) {
      if (update->is_put && !update->is_word()) {
        writes_.show(behind(update->to), reinterpret_cast<char*>(update->operand), update->bytes);
        continue;
      }
      update->expected = apply(update->atomic(), behind(update->to));
      if (writes_.observer) writes_.observer();
    }
  }

  RemoteWrites& writes_;
  AtomicGate* gate_;
  State& state_;
  std::unique_ptr<UpdateQueue> queue_ = std::make_unique<UpdateQueue>();
  std::jthread thread_;
};

}  // namespace oneside::testing
