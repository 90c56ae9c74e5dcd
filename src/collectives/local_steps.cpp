#include "collectives/local_steps.hpp"

#include <algorithm>

#include "oneside/primitives/backoff.hpp"

namespace oneside::network {

void CpuSteps::run(size_t bytes, unsigned sources, unsigned targets,
                   std::span<char* const> buffers) {
  constexpr size_t kTile = 8192;  // Stays in the first-level cache while it is sent on.
  alignas(64) char total[kTile];
  for (; !buffers.empty(); buffers = buffers.subspan(sources + targets)) {
    for (size_t at = 0; at < bytes; at += kTile) {
      const size_t now = std::min(kTile, bytes - at);
      const char* so_far = buffers[0] + at;
      for (const char* const next : buffers.subspan(1, sources - 1)) {
        reducer_.loop(total, so_far, next + at, now);
        so_far = total;
      }
      for (char* const to : buffers.subspan(sources, targets)) memmove(to + at, so_far, now);
    }
  }
}

void GpuSteps::run(size_t bytes, unsigned sources, unsigned targets,
                   std::span<char* const> buffers) {
  const unsigned each = sources + targets;
  while (!buffers.empty()) {
    const auto now = buffers.first(std::min<size_t>(buffers.size(), most_buffers_ / each * each));
    uint64_t alignment = bytes;
    for (const char* const buffer : now) alignment |= address_of(buffer);
    std::ranges::copy(now, queue_.buffers());
    queue_.step = {bytes, static_cast<uint16_t>(now.size() / each), static_cast<uint16_t>(sources),
                   static_cast<uint16_t>(targets), alignment % 16 == 0};
    run_posted(bytes);
    buffers = buffers.subspan(now.size());
  }
}

void GpuSteps::run_posted(size_t bytes) {
  std::array<StepQueue::Worker*, StepQueue::kMostWorkers> chosen{workers_.data()};
  uint16_t parts = 1;
  for (StepQueue::Worker& worker : workers_.subspan(1)) {
    if (parts * StepQueue::kLeastPartBytes < bytes && load(worker.is_present) != 0)
      chosen[parts++] = &worker;
  }
  for (uint16_t part = 0; part < parts; ++part)
    store(chosen[part]->order, {1, static_cast<uint8_t>(part), parts});
  for (const StepQueue::Worker* const worker : std::span(chosen).first(parts)) {
    poll_until([&](uint64_t&) { return load(worker->order).is_given == 0; },
               [&] { return awaited_; });
  }
}

void GpuSteps::end() {
  // The first may be a program's thread that goes on to its next collective.
  for (size_t index = workers_.size(); index-- > 0;) store(workers_[index].order, {1, 0, 0});
}

}  // namespace oneside::network
