#pragma once

#include <string>

#include "doctor/facts.hpp"
#include "doctor/format.hpp"
#include "platform/units.hpp"

namespace oneside::doctor {

inline constexpr size_t kLargestKernelConfig = 4 * MiB;

/// Reads a .config, a defconfig or a fragment. Throws Errc::invalid_argument, with words that
/// continue the file's name, if it is none of them or is cut short.
KernelConfig parse_kernel_config(const std::string& bytes);

/// Those of `options` that are off. A fragment that leaves one out gets Kconfig's default.
Strings options_off(const KernelConfig& config, const Strings& options);

/// The line that turns `option` on: "CONFIG_INFINIBAND=m".
std::string enabling_line(const std::string& option);

}  // namespace oneside::doctor
