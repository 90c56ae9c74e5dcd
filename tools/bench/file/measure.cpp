#include "bench/file/measure.hpp"

#include <nvshmemx.h>

#include <algorithm>

#include "bench/file/ways.hpp"
#include "platform/error.hpp"

namespace oneside::bench {

FileBench::FileBench(const Job& job, const Plan& plan, const Results& results)
    : job_(job),
      subject_(job, plan, results.devices),
      words_(round_up(subject_.bytes(), sizeof(uint64_t)) / sizeof(uint64_t)),
      buffer_(job.allocate(words_ * sizeof(uint64_t))),
      report_{results, subject_.description(), subject_.bytes()} {
  if (!buffer_) {
    fail(Errc::invalid_argument, "there is no room for {} on each PE; lower --size or -n",
         format_size(subject_.bytes()));
  }
}

void FileBench::fill(Fill with) const {
  auto* const words = reinterpret_cast<uint64_t*>(buffer_.get());
#if ONESIDE_WITH_CUDA
  if (job_.on_gpu()) return fill_on_gpu(words, words_, with);
#endif
  for (size_t i = 0; i < words_; ++i) words[i] = fill_word(with, i);
}

uint64_t FileBench::digest() const {
  const auto* const words = reinterpret_cast<const uint64_t*>(buffer_.get());
#if ONESIDE_WITH_CUDA
  if (job_.on_gpu()) return digest_on_gpu(words, words_);
#endif
  uint64_t sum = 0;
  for (size_t i = 0; i < words_; ++i) sum += digest_term(words[i], i);
  return sum;
}

/// Meets the other PEs. In an allocation they sleep, where a GPU's barrier would keep a core each.
void FileBench::rest() const { job_.allocate(1); }

void FileBench::load(int team) const {
  const ssize_t loaded =
      nvshmemx_file_load(team, buffer_.get(), subject_.bytes(), subject_.path().c_str(), 0);
  if (loaded < 0) fail_errno("load the file");
}

double FileBench::time(int pes, const std::function<void()>& act) const {
  job_.barrier();
  const auto start = std::chrono::steady_clock::now();
  if (job_.pe() < pes) act();
  const Seconds taken = std::chrono::steady_clock::now() - start;
  rest();
  return std::ranges::max(job_.gather(taken.count()));
}

void FileBench::add(FileReport::Row row) {
  show_(report_.table_row(report_.rows.emplace_back(row)));
}

void FileBench::measure(std::string_view state, std::string_view way, int pes,
                        const std::function<void()>& act) {
  const bool cold = state == "cold";
  const bool takes_part = job_.pe() < pes;
  std::vector<double> times;
  size_t wrong = 0;
  // Only what is quick varies enough to need repeating.
  while (times.empty() || (!cold && times.size() < 3 && times[0] < 0.5)) {
    if (takes_part) fill(Fill::zeros);
    if (cold) subject_.make_cold();
    times.push_back(time(pes, act));
    const std::vector<uint64_t> digests = job_.gather(takes_part ? digest() : 0);
    wrong += pes - std::count(digests.begin(), digests.begin() + pes, right_digest_);
  }
  std::ranges::sort(times);
  add({state, way, pes, times[times.size() / 2], wrong});
}

void FileBench::make_file() {
  const size_t bytes = subject_.bytes();
  const size_t share = round_up(bytes, job_.n_pes()) / job_.n_pes();
  const size_t begin = std::min(bytes, share * job_.pe());
  fill(Fill::noise);
  const uint64_t zero = 0;
  job_.processor().copy(buffer_.get() + bytes, &zero, words_ * sizeof zero - bytes);
  right_digest_ = digest();
  const double seconds = time(job_.n_pes(), [&] {
    const ssize_t saved =
        nvshmemx_file_save(NVSHMEM_TEAM_WORLD, buffer_.get() + begin,
                           std::min(share, bytes - begin), subject_.path().c_str());
    if (saved < 0) fail_errno("make the scratch file (give another directory, or lower --size)");
  });
  add({"new", "file_save", job_.n_pes(), seconds, 0});
}

FileReport FileBench::run(std::function<void(const std::string&)> show) {
  show_ = std::move(show);
  show_(report_.table_start());
  if (subject_.is_scratch()) make_file();
  subject_.open();
  Ways ways(job_, subject_.file(), buffer_.get(), subject_.bytes());
  const int all = job_.n_pes();
  if (!right_digest_) {
    fill(Fill::zeros);
    time(1, [&] { ways.read_and_copy(); });
    right_digest_ = job_.gather(digest())[0];
  }
  nvshmem_team_t first = NVSHMEM_TEAM_INVALID;
  nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, 1, nullptr, 0, &first);

  if (subject_.make_cold()) {
    std::optional<double> disk;
    time(1, [&] { disk = best_direct_time(subject_.file(), subject_.bytes()); });
    if (disk) add({"cold", kDiskWay, 1, *disk, 0});
    if (!disk) report_.notes.emplace_back("This file system has no O_DIRECT");
    measure("cold", kReadWay, 1, [&] { ways.read_at_once(); });
    measure("cold", kLoadWay, 1, [&] { load(first); });
    if (all > 1) measure("cold", kLoadWay, all, [&] { load(NVSHMEM_TEAM_WORLD); });
    measure("cold", kPlainWay, 1, [&] { ways.read_and_copy(); });
  } else {
    report_.notes.emplace_back("The file cannot be dropped from the page cache, so no row is cold");
  }
  // The plain reads bring the file into the cache.
  measure("cached", kPlainWay, 1, [&] { ways.read_and_copy(); });
  measure("cached", kReadWay, 1, [&] { ways.read_at_once(); });
  measure("cached", "cuFileBatchIO", 1, [&] { ways.read_in_batch(); });
  if (job_.on_gpu()) measure("cached", "cuFileReadAsync", 1, [&] { ways.read_on_stream(); });
  measure("cached", kLoadWay, all, [&] { load(NVSHMEM_TEAM_WORLD); });
  nvshmem_team_destroy(first);
  show_(report_.table_end());
  return report_;
}

}  // namespace oneside::bench
