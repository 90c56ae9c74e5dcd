#include "keep_alive.hpp"

namespace oneside::python {

void KeepAlive::keep_until_quiet(nb::handle array, const Span& span, size_t bytes) {
  until_quiet_.push_back({nb::borrow(array), span.exported, bytes});
  bytes_ += bytes;
}

bool KeepAlive::are_too_many() const { return until_quiet_.size() >= 4096 || bytes_ >= 256 * MiB; }

void KeepAlive::release_up_to(uint64_t mark) {
  while (released_ < mark) {
    const Entry ending = std::move(until_quiet_.front());
    until_quiet_.pop_front();
    bytes_ -= ending.bytes;
    ++released_;
  }
}

void KeepAlive::keep_until_passed(nb::handle array, const Span& span, void* context, void* stream) {
  Entry entry{nb::borrow(array), span.exported, 0, gpu::record(context, stream)};
  by_stream_[stream].push_back(std::move(entry));
}

void KeepAlive::release_passed() {
  std::vector<Entry> ending;
  for (auto stream = by_stream_.begin(); stream != by_stream_.end();) {
    std::deque<Entry>& entries = stream->second;
    for (; !entries.empty() && gpu::has_passed(entries.front().event); entries.pop_front()) {
      ending.push_back(std::move(entries.front()));
    }
    stream = entries.empty() ? by_stream_.erase(stream) : std::next(stream);
  }
}

void KeepAlive::release_all() {
  const auto ending = std::exchange(by_stream_, {});
  release_up_to(mark());
}

}  // namespace oneside::python
