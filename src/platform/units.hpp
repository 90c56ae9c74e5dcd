#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// Sizes, times and numbers as people type and read them. A parser ignores letter case and
// surrounding space, and throws Errc::invalid_argument with an example of good input.

namespace oneside {

using Seconds = std::chrono::duration<double>;

inline constexpr size_t KiB = size_t{1} << 10;
inline constexpr size_t MiB = size_t{1} << 20;
inline constexpr size_t GiB = size_t{1} << 30;

constexpr size_t round_up(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// `text` in lower case, without the space around it.
std::string normalised(std::string_view text);

/// "4096", "512m", "1.5g", "2GiB". Every unit is a power of 1024; a part of a byte rounds up.
size_t parse_size(std::string_view text);
/// "30", "0.5", "250ms", "10s", "2m", "1h".
Seconds parse_seconds(std::string_view text);
/// A whole number from `least` to `most`.
int64_t parse_integer(std::string_view text, int64_t least, int64_t most);
/// 1, true, yes, on, and their opposites.
bool parse_switch(std::string_view text);

/// "512 B", "1.5 GiB".
std::string format_size(size_t bytes);

}  // namespace oneside
