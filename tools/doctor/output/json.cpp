#include <nlohmann/json.hpp>

#include "doctor/output/output.hpp"

namespace oneside::doctor {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kReportVersion = 1;

void add_report(const Report& report, Json& json) {
  Json checks = Json::array();
  for (const Result& result : report.results) {
    checks.push_back({{"id", result.id},
                      {"status", name_of(result.status)},
                      {"found", result.found},
                      {"fix", result.fix},
                      {"why", result.why}});
  }
  Json capabilities = Json::object();
  for (const Verdict& verdict : report.verdicts) {
    capabilities[verdict.name] = {
        {"status", name_of(verdict.status)},
        {"available", verdict.available ? Json(*verdict.available) : Json()},
        {"found", verdict.found},
        {"why", verdict.why},
        {"fallback", verdict.fallback},
        {"fix", verdict.fix},
        {"checks", verdict.checks}};
  }
  json["checks"] = checks;
  json["capabilities"] = capabilities;
}

Json plan_of(const Node& node) {
  Json plan = Json::array();
  for (size_t i = 0; i < node.plan.pes.size(); ++i) {
    const NicAssignment& pe = node.plan.pes[i];
    const Nic& nic = node.layout.nics[pe.nic];
    plan.push_back({{"pe", i},
                    {"gpu", node.layout.gpus[i].address},
                    {"nic", node.topology.nics.empty() ? nic.device : nic.name()},
                    {"distance", abbreviation(pe.distance)}});
  }
  return plan;
}

void add_fleet(const FleetReport& fleet, Json& json) {
  json["odd_nodes"] = odd_nodes(fleet.differences);
  json["differences"] = Json::array();
  for (const Difference& difference : fleet.differences) {
    Json groups = Json::array();
    for (const Difference::Group& group : difference.groups) {
      groups.push_back({{"value", group.value}, {"nodes", group.nodes}});
    }
    json["differences"].push_back({{"what", difference.what}, {"groups", groups}});
  }
  for (const NodeReport& member : fleet.members) {
    Json one = {{"name", member.name}};
    add_report(member.report, one);
    json["nodes"].push_back(std::move(one));
  }
}

}  // namespace

std::string as_json(const FleetReport& fleet) {
  Json json = {{"version", kReportVersion}};
  add_report(fleet.report, json);
  if (fleet.is_fleet()) {
    add_fleet(fleet, json);
  } else if (fleet.scope.node) {
    json["venue"] = kVenueNames[static_cast<int>(fleet.node().host.venue)];
    json["plan"] = plan_of(fleet.node());
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace oneside::doctor
