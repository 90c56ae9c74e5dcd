#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Taking apart the short texts of /proc, /sys and the environment.

namespace oneside {

std::string_view trimmed(std::string_view text);

/// The pieces between any of `separators`, trimmed, without the empty ones.
std::vector<std::string> split(std::string_view text, std::string_view separators);

inline std::vector<std::string> lines_of(std::string_view text) { return split(text, "\r\n"); }
inline std::vector<std::string> words_of(std::string_view text) { return split(text, " \t\r\n"); }

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// The number that is all of `text`. In base 16 it may start with 0x and may use all 64 bits.
std::optional<int64_t> to_integer(std::string_view text, int base = 10);

/// The number that starts "4: ACTIVE" or "2.5 GT/s", if it is from 0 to a million.
std::optional<double> leading_number(std::string_view text);

/// What follows the colon in the first line of the form "key: value".
std::optional<std::string> field(std::string_view text, std::string_view key);

/// Whether `a` sorts before `b` with numbers taken by value: mlx5_2 before mlx5_10.
bool natural_less(const std::string& a, const std::string& b);

}  // namespace oneside
