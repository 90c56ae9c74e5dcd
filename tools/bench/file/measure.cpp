#include "bench/file/measure.hpp"

#include <nvshmemx.h>

#include <algorithm>

#include "bench/file/read_methods.hpp"
#include "platform/error.hpp"

namespace oneside::bench {

FileBench::FileBench(const Job& job, const Plan& plan, const Results& results)
    : job_(job),
      test_file_(job, plan, results.devices),
      words_(round_up(test_file_.bytes(), sizeof(uint64_t)) / sizeof(uint64_t)),
      buffer_(job.allocate(words_ * sizeof(uint64_t))),
      report_{results, test_file_.description(), test_file_.bytes()} {
  if (!buffer_) {
    fail(Errc::invalid_argument, "there is no room for {} on each PE; lower --size or -n",
         format_size(test_file_.bytes()));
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

/// In an allocation the PEs sleep, where a GPU's barrier would keep a core each.
void FileBench::sleeping_barrier() const { job_.allocate(1); }

void FileBench::load(int team) const {
  const ssize_t loaded =
      nvshmemx_file_load(team, buffer_.get(), test_file_.bytes(), test_file_.path().c_str(), 0);
  if (loaded < 0) fail_errno("load the file");
}

double FileBench::time(int pes, const std::function<void()>& act) const {
  job_.barrier();
  const auto start = std::chrono::steady_clock::now();
  if (job_.pe() < pes) act();
  const Seconds taken = std::chrono::steady_clock::now() - start;
  sleeping_barrier();
  return std::ranges::max(job_.gather(taken.count()));
}

void FileBench::add(FileReport::Row row) {
  show_(report_.table_row(report_.rows.emplace_back(row)));
}

void FileBench::measure(std::string_view state, std::string_view method, int pes,
                        const std::function<void()>& act) {
  const bool cold = state == "cold";
  const bool takes_part = job_.pe() < pes;
  std::vector<double> times;
  size_t wrong = 0;
  // Only what is quick varies enough to need repeating.
  while (times.empty() || (!cold && times.size() < 3 && times[0] < 0.5)) {
    if (takes_part) fill(Fill::zeros);
    if (cold) test_file_.make_cold();
    times.push_back(time(pes, act));
    const std::vector<uint64_t> digests = job_.gather(takes_part ? digest() : 0);
    wrong += pes - std::count(digests.begin(), digests.begin() + pes, expected_digest_);
  }
  std::ranges::sort(times);
  add({state, method, pes, times[times.size() / 2], wrong});
}

void FileBench::make_file() {
  const size_t bytes = test_file_.bytes();
  const size_t share = round_up(bytes, job_.n_pes()) / job_.n_pes();
  const size_t begin = std::min(bytes, share * job_.pe());
  fill(Fill::noise);
  const uint64_t zero = 0;
  job_.backend().copy(buffer_.get() + bytes, &zero, words_ * sizeof zero - bytes);
  expected_digest_ = digest();
  const double seconds = time(job_.n_pes(), [&] {
    const ssize_t saved =
        nvshmemx_file_save(NVSHMEM_TEAM_WORLD, buffer_.get() + begin,
                           std::min(share, bytes - begin), test_file_.path().c_str());
    if (saved < 0) fail_errno("make the scratch file (give another directory, or lower --size)");
  });
  add({"new", "file_save", job_.n_pes(), seconds, 0});
}

FileReport FileBench::run(std::function<void(const std::string&)> show) {
  show_ = std::move(show);
  show_(report_.table_start());
  if (test_file_.is_scratch()) make_file();
  test_file_.open();
  ReadMethods methods(job_, test_file_.file(), buffer_.get(), test_file_.bytes());
  const int all = job_.n_pes();
  if (!expected_digest_) {
    fill(Fill::zeros);
    time(1, [&] { methods.read_and_copy(); });
    expected_digest_ = job_.gather(digest())[0];
  }
  nvshmem_team_t first = NVSHMEM_TEAM_INVALID;
  nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, 1, nullptr, 0, &first);

  if (test_file_.make_cold()) {
    std::optional<double> disk;
    time(1, [&] { disk = best_direct_time(test_file_.file(), test_file_.bytes()); });
    if (disk) add({"cold", kDiskMethod, 1, *disk, 0});
    if (!disk) report_.notes.emplace_back("This file system has no O_DIRECT");
    measure("cold", kReadMethod, 1, [&] { methods.read_blocking(); });
    measure("cold", kLoadMethod, 1, [&] { load(first); });
    if (all > 1) measure("cold", kLoadMethod, all, [&] { load(NVSHMEM_TEAM_WORLD); });
    measure("cold", kPlainMethod, 1, [&] { methods.read_and_copy(); });
  } else {
    report_.notes.emplace_back("The file cannot be dropped from the page cache, so no row is cold");
  }
  // The plain reads bring the file into the cache.
  measure("cached", kPlainMethod, 1, [&] { methods.read_and_copy(); });
  measure("cached", kReadMethod, 1, [&] { methods.read_blocking(); });
  measure("cached", "cuFileBatchIO", 1, [&] { methods.read_in_batch(); });
  if (job_.on_gpu()) measure("cached", "cuFileReadAsync", 1, [&] { methods.read_on_stream(); });
  measure("cached", kLoadMethod, all, [&] { load(NVSHMEM_TEAM_WORLD); });
  nvshmem_team_destroy(first);
  show_(report_.table_end());
  return report_;
}

}  // namespace oneside::bench
