#include "selftest/trial.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "api/embedding.hpp"
#include "platform/error.hpp"
#include "selftest/perform.hpp"

#if ONESIDE_WITH_CUDA
#include "bench/kernels.hpp"
#endif

namespace oneside::selftest {
namespace {

void perform_on_host(const Step& step) {
#define ON_HOST(stem, ...) nvshmem_##stem(__VA_ARGS__)
  SELFTEST_PERFORM(ON_HOST, step)
  perform_alone(step);
}

/// Streams have neither a fence nor an atomic that fetches.
void perform_on_stream(const Step& step, cudaStream_t stream) {
#define ON_STREAM(stem, ...) nvshmemx_##stem##_on_stream(__VA_ARGS__, stream)
  SELFTEST_PERFORM(ON_STREAM, step)
  if (act == Act::quiet) nvshmemx_quiet_on_stream(stream);
  if (act == Act::signal) ON_STREAM(signal_op, word, value, NVSHMEM_SIGNAL_SET, target);
  if (act == Act::add) ON_STREAM(signal_op, word, 1, NVSHMEM_SIGNAL_ADD, target);
  if (act == Act::wait) ON_STREAM(signal_wait_until, word, NVSHMEM_CMP_GE, value);
}

}  // namespace

Arena::Arena(const bench::Job& job)
    : job_(job), memory_(job.allocate(kSourceBytes + kWorkBytes + kMostSteps * sizeof(Step))) {
  if (!memory_)
    fail(Errc::no_memory, "the symmetric heap has no room for 21 MiB; free some memory");
  job.backend().copy(memory_.get(), pattern(job.pe(), 0, kSourceBytes).data(), kSourceBytes);
}

std::string Arena::pattern(int pe, size_t offset, size_t bytes) {
  std::string text(bytes, 0);
  const auto value_at = [&](size_t place) {
    const uint64_t mixed = (place + (uint64_t{1} + pe) * kSourceBytes) * 0x9e3779b97f4a7c15;
    return 1 + ((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 >> 32) % 255;
  };
  for (char& byte : text) {
    const size_t place = offset++;
    byte = place < kTermsOffset ? static_cast<char>(value_at(place))
                                : std::bit_cast<std::array<char, 4>>(
                                      static_cast<float>(value_at(place / 4)))[place % 4];
  }
  return text;
}

char* Trial::take(size_t bytes) {
  const size_t start = std::exchange(taken_, taken_ + round_up(bytes, 128));
  if (taken_ > Arena::kWorkBytes) throw std::logic_error("a litmus test takes too much memory");
  return arena_.work() + start;
}

void Trial::add(int pe, const Step& step) {
  if (pe == this->pe()) steps_.push_back(step);
  if (steps_.size() > Arena::kMostSteps) throw std::logic_error("a litmus test is too long");
}

void Trial::expect(int pe, const char* place, std::string wanted, std::string what) {
  if (pe == this->pe()) expectations_.push_back({place, std::move(wanted), std::move(what)});
}

void Trial::expect_now(int pe, const char* place, const std::string& wanted,
                       const std::string& what) {
  const size_t bytes = std::min<size_t>(wanted.size(), 64);
  // The end first: it is the likelier to be late.
  for (const size_t at : {wanted.size() - bytes, size_t{0}}) {
    char* const copy = take(bytes);
    add(pe, {Act::get, pe, copy, place + at, bytes});
    expect(pe, copy, wanted.substr(at, bytes), what);
  }
}

void Trial::expect_rising(int pe, const char* place, size_t count, std::string what) {
  if (pe == this->pe())
    expectations_.push_back({place, std::string(8 * count, 0), std::move(what), true});
}

void Trial::perform() const {
  if (steps_.empty()) return;
  if (caller_ == Caller::host)
    return static_cast<void>(std::ranges::for_each(steps_, perform_on_host));
  cudaStream_t stream = nullptr;
#if ONESIDE_WITH_CUDA
  if (arena_.job().on_gpu()) stream = cudaStreamPerThread;
  if (caller_ == Caller::kernel) {
    launch_kernel(arena_.steps(), steps_.size(), stream);
    bench::check(cudaGetLastError(), "launch the self-test's kernel");
  }
#endif
  if (caller_ == Caller::stream) {
    for (const Step& step : steps_) perform_on_stream(step, stream);
    nvshmemx_quiet_on_stream(stream);
  }
#if ONESIDE_WITH_CUDA
  if (stream != nullptr) bench::check(cudaStreamSynchronize(stream), "finish the work on the GPU");
#endif
}

Trial::Outcome Trial::run() const {
  const bench::Job& job = arena_.job();
  job.backend().copy(arena_.work(), std::string(taken_, 0).data(), taken_);
  if (!steps_.empty())
    job.backend().copy(arena_.steps(), steps_.data(), steps_.size() * sizeof(Step));
  job.barrier();
  const auto start = std::chrono::steady_clock::now();
  perform();
  const Seconds time = std::chrono::steady_clock::now() - start;
  job.barrier();
  return {find_mistake(), time};
}

std::string Trial::find_mistake() const {
  std::string memory(taken_, 0);
  arena_.job().backend().copy(memory.data(), arena_.work(), taken_);
  for (const auto& [place, wanted, what, is_rising] : expectations_) {
    const char* const found = memory.data() + (place - arena_.work());
    std::vector<uint64_t> words(is_rising ? wanted.size() / 8 : 0);
    std::copy_n(found, 8 * words.size(), reinterpret_cast<char*>(words.data()));
    const bool holds = is_rising
                           ? std::ranges::adjacent_find(words, std::greater_equal()) == words.end()
                           : std::ranges::equal(wanted, std::string_view(found, wanted.size()));
    if (!holds) return fmt::format("PE {} found wrong values in {}", pe(), what);
  }
  return "";
}

std::vector<std::string> exchange(const std::string& mine) {
  std::vector<std::string> all;
  for (const Embedding::Blob& blob :
       oneside_embedding()->exchange("the self-test", std::as_bytes(std::span(mine))))
    all.emplace_back(reinterpret_cast<const char*>(blob.data()), blob.size());
  return all;
}

}  // namespace oneside::selftest
