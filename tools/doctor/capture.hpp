#pragma once

#include <string>

#include "doctor/facts.hpp"
#include "platform/units.hpp"

namespace oneside::doctor {

inline constexpr int kCaptureVersion = 1;
inline constexpr size_t kLargestCapture = 4 * MiB;

/// `facts` as a capture: JSON, in which every text is printable.
std::string encode(Facts facts);

/// The facts in a capture, laid over `base`, with every text made printable. Throws
/// Errc::invalid_argument, with words that continue the file's name.
Facts decode(const std::string& capture, Facts base = {});

/// Numbers the hardware addresses that udev puts into names, such as enx0c42a1b2c3d4.
std::string without_hardware_addresses(const std::string& capture);

}  // namespace oneside::doctor
