#include <nlohmann/json.hpp>

#include "bench/file/report.hpp"
#include "bench/output.hpp"
#include "bench/plan.hpp"

namespace oneside::bench {
namespace {

using Json = nlohmann::ordered_json;

Json section_json(const Section& section) {
  Json json = {{"operation", name_of(section.operation)},
               {"from", name_of(section.caller)},
               {"type", name_of(section.type)}};
  for (const Row& row : section.rows) {
    Json entry = {{"size", row.bytes}, {"count", row.count}};
    auto figure = row.figures.begin();
    for (const Column& column : columns_of(section.operation)) {
      entry[std::string(column.key)] = *figure++;
    }
    entry["wrong"] = row.wrong;
    json["rows"].push_back(entry);
  }
  if (section.operation != Operation::matrix) return json;
  json["latency_size"] = section.min_bytes;
  json["bandwidth_size"] = section.max_bytes;
  const double limit = section.slow_below();
  for (const Link& link : section.links) {
    json["links"].push_back({{"from", link.from},
                             {"to", link.to},
                             {"latency_us", link.latency},
                             {"bandwidth_gb_per_s", link.bandwidth},
                             {"slow", link.bandwidth < limit},
                             {"wrong", link.wrong}});
  }
  return json;
}

Json results_json(const Results& results) {
  Json json = {{"version", ONESIDE_RELEASE}, {"command", results.command}};
  for (const Device& device : results.devices) {
    json["pes"].push_back({{"device", device.name.data()}, {"bus", device.bus.data()}});
  }
  for (const Section& section : results.sections) json["results"].push_back(section_json(section));
  json["wrong"] = results.wrong();
  return json;
}

std::string dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string as_json(const Results& results) { return dump(results_json(results)); }

std::string FileReport::json() const {
  Json all = results_json(job);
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
  for (const Ratio& ratio : ratios()) all["ratios"][std::string(ratio.key)] = ratio.value;
  all["notes"] = notes;
  return dump(all);
}

}  // namespace oneside::bench
