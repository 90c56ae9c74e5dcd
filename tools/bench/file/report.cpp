#include "bench/file/report.hpp"

#include <fmt/core.h>

#include "bench/output.hpp"
#include "platform/units.hpp"

namespace oneside::bench {

std::vector<FileReport::Ratio> FileReport::ratios() const {
  const auto time = [&](std::string_view state, std::string_view method, bool alone = true) {
    for (const Row& row : rows) {
      if (row.state == state && row.method == method && (row.pes == 1) == alone) return row.seconds;
    }
    return 0.0;
  };
  std::vector<Ratio> all;
  const auto add = [&](std::string_view key, std::string_view meaning, double over, double under) {
    if (over > 0 && under > 0) all.push_back({key, meaning, over / under});
  };
  add("cached_over_plain", "Cached, cuFileRead's rate over that of read+copy",
      time("cached", kPlainMethod), time("cached", kReadMethod));
  add("cold_over_disk", "Cold, cuFileRead's rate over the disk's best", time("cold", kDiskMethod),
      time("cold", kReadMethod));
  add("all_over_one", "Cold, the time for all PEs to load over the time for one",
      time("cold", kLoadMethod, false), time("cold", kLoadMethod));
  return all;
}

size_t FileReport::wrong() const {
  size_t total = 0;
  for (const Row& row : rows) total += row.wrong;
  return total;
}

std::string FileReport::table_start() const {
  return fmt::format("{}#\n# {} of {}\n#{:>7} {:>16} {:>5} {:>10} {:>10} {:>7}\n#{:>40} {:>10}\n",
                     bench::table_start(job), format_size(bytes), file, "file", "way", "PEs",
                     "time", "rate", "wrong", "(ms)", "(GB/s)");
}

std::string FileReport::table_row(const Row& row) const {
  return fmt::format("{:>8} {:>16} {:>5} {:>10} {:>10} {:>7}\n", row.state, row.method, row.pes,
                     format_figure(row.seconds * 1e3), format_figure(bytes / row.seconds / 1e9),
                     row.wrong);
}

std::string FileReport::table_end() const {
  std::string text = "#\n";
  for (const std::string& note : notes) text += fmt::format("# {}\n", note);
  for (const Ratio& ratio : ratios()) {
    text += fmt::format("# {}: {:.2f}\n", ratio.meaning, ratio.value);
  }
  return text + table_verdict(wrong());
}

}  // namespace oneside::bench
