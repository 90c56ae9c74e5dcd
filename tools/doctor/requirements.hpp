#pragma once

#include <optional>
#include <string>

#include "doctor/report.hpp"

namespace oneside::doctor {

/// The capabilities and checks that the values of --require name, in their own spelling. Throws
/// Errc::invalid_argument for any other name.
Strings requirements_named(const Strings& values);

struct UnmetRequirement {
  bool certain;  ///< False if it could only not be confirmed.
  std::string words;
};

/// Why `report` does not meet a requirement, if it does not. `strict` counts warnings too.
std::optional<UnmetRequirement> unmet_requirement(const Report& report, const std::string& name,
                                                  bool strict);

}  // namespace oneside::doctor
