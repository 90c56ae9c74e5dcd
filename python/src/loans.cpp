#include "loans.hpp"

namespace oneside::python {

void Loans::keep_until_quiet(nb::handle array, const Span& span, size_t bytes) {
  until_quiet_.push_back({nb::borrow(array), span.exported, bytes});
  bytes_ += bytes;
}

bool Loans::are_too_many() const { return until_quiet_.size() >= 4096 || bytes_ >= 256 * MiB; }

void Loans::release_up_to(uint64_t mark) {
  while (released_ < mark) {
    const Loan ending = std::move(until_quiet_.front());
    until_quiet_.pop_front();
    bytes_ -= ending.bytes;
    ++released_;
  }
}

void Loans::keep_until_passed(nb::handle array, const Span& span, void* context, void* stream) {
  Loan loan{nb::borrow(array), span.exported, 0, gpu::record(context, stream)};
  by_stream_[stream].push_back(std::move(loan));
}

void Loans::release_passed() {
  std::vector<Loan> ending;
  for (auto stream = by_stream_.begin(); stream != by_stream_.end();) {
    std::deque<Loan>& loans = stream->second;
    for (; !loans.empty() && gpu::has_passed(loans.front().event); loans.pop_front()) {
      ending.push_back(std::move(loans.front()));
    }
    stream = loans.empty() ? by_stream_.erase(stream) : std::next(stream);
  }
}

void Loans::release_all() {
  const auto ending = std::exchange(by_stream_, {});
  release_up_to(mark());
}

}  // namespace oneside::python
