#include "bench/file/report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "bench/output.hpp"
#include "platform/units.hpp"

namespace oneside::bench {
namespace {

struct Ratio {
  std::string_view key;
  std::string_view meaning;
  double value;
};

std::vector<Ratio> ratios_of(const FileReport& report) {
  const auto time = [&](std::string_view state, std::string_view method, bool alone = true) {
    for (const FileReport::Row& row : report.rows) {
      if (row.state == state && row.method == method && (row.pes == 1) == alone) return row.seconds;
    }
    return 0.0;
  };
  std::vector<Ratio> ratios;
  const auto add = [&](std::string_view key, std::string_view meaning, double over, double under) {
    if (over > 0 && under > 0) ratios.push_back({key, meaning, over / under});
  };
  add("cached_over_plain", "Cached, cuFileRead's rate over that of read+copy",
      time("cached", kPlainMethod), time("cached", kReadMethod));
  add("cold_over_disk", "Cold, cuFileRead's rate over the disk's best", time("cold", kDiskMethod),
      time("cold", kReadMethod));
  add("all_over_one", "Cold, the time for all PEs to load over the time for one",
      time("cold", kLoadMethod, false), time("cold", kLoadMethod));
  return ratios;
}

}  // namespace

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
  for (const Ratio& ratio : ratios_of(*this)) {
    text += fmt::format("# {}: {:.2f}\n", ratio.meaning, ratio.value);
  }
  return text + table_verdict(wrong());
}

std::string FileReport::json() const {
  using Json = nlohmann::ordered_json;
  Json all = Json::parse(as_json(job));
  all["wrong"] = wrong();
  all["file"] = file;
  all["size"] = bytes;
  for (const Row& row : rows) {
    all["rows"].push_back({{"state", row.state},
                           {"way", row.method},
                           {"pes", row.pes},
                           {"time_ms", row.seconds * 1e3},
                           {"rate_gb_per_s", bytes / row.seconds / 1e9},
                           {"wrong", row.wrong}});
  }
  for (const Ratio& ratio : ratios_of(*this)) all["ratios"][std::string(ratio.key)] = ratio.value;
  all["notes"] = notes;
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace oneside::bench
