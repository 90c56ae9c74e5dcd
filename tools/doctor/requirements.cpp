#include "doctor/requirements.hpp"

#include "platform/error.hpp"

namespace oneside::doctor {

Strings requirements_named(const Strings& values) {
  Facts blank;
  blank.kernel.config.emplace();
  const Report all = judge(Node(blank), {.node = true, .kernel_config = true});
  Strings names;
  for (const std::string& value : values) {
    const Strings words = split(normalised(value), ", ");
    for (std::string name : words.empty() ? Strings{""} : words) {
      std::ranges::replace(name, '-', '_');
      if (all.verdict(name) == nullptr && all.result(name) == nullptr) {
        Strings known;
        for (const Verdict& verdict : all.verdicts) known.push_back(verdict.name);
        fail(Errc::invalid_argument,
             "--require: '{}' is not a valid capability; choose from {}, or give a check's id",
             printable(name), joined(known, ", "));
      }
      names.push_back(name);
    }
  }
  return names;
}

std::optional<UnmetRequirement> unmet_requirement(const Report& report, const std::string& name,
                                                  bool strict) {
  Verdict verdict;
  if (const Verdict* capability = report.verdict(name)) {
    verdict = *capability;
  } else if (const Result* result = report.result(name)) {
    verdict.status = result->status;
    verdict.found = result->found;
    if (result->status != Status::unknown) {
      verdict.available =
          result->status == Status::ok || (result->status == Status::warn && !result->absent);
    }
  } else {
    verdict.found = "it is not among what was examined";
  }
  if (verdict.available == true && !(strict && verdict.status == Status::warn)) return std::nullopt;
  const char* state = !verdict.available   ? "cannot be confirmed"
                      : *verdict.available ? "has a warning"
                                           : "is not available";
  return UnmetRequirement{verdict.available.has_value(),
                          fmt::format("{} is required, and {}: {}", name, state, verdict.found)};
}

}  // namespace oneside::doctor
