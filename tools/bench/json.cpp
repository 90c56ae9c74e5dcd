#include <nlohmann/json.hpp>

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

}  // namespace

std::string as_json(const Results& results) {
  Json json = {{"version", ONESIDE_RELEASE}, {"command", results.command}};
  for (const Device& device : results.devices) {
    json["pes"].push_back({{"device", device.name.data()}, {"bus", device.bus.data()}});
  }
  for (const Section& section : results.sections) json["results"].push_back(section_json(section));
  json["wrong"] = results.wrong();
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace oneside::bench
