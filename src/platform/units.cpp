#include "platform/units.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "platform/error.hpp"

namespace oneside {
namespace {

struct Quantity {
  double number;
  std::string unit;
};

std::optional<Quantity> split_quantity(std::string_view text) {
  const std::string clean = normalised(text);
  double number = 0;
  const auto [rest, error] = std::from_chars(clean.data(), clean.data() + clean.size(), number);
  if (error != std::errc{} || !std::isfinite(number) || std::signbit(number)) return std::nullopt;
  return Quantity{number, normalised(std::string_view(clean).substr(rest - clean.data()))};
}

std::optional<int> size_shift(std::string_view unit) {
  if (unit.empty() || unit == "b") return 0;
  const size_t power = std::string_view("kmgt").find(unit.front());
  unit.remove_prefix(1);
  if (power == std::string_view::npos || !(unit.empty() || unit == "b" || unit == "ib")) return {};
  return 10 * static_cast<int>(power + 1);
}

}  // namespace

std::string normalised(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  std::string result(text.substr(0, text.find_last_not_of(space) + 1));
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

size_t parse_size(std::string_view text) {
  const auto quantity = split_quantity(text);
  const auto shift = quantity ? size_shift(quantity->unit) : std::nullopt;
  if (!shift) {
    fail(Errc::invalid_argument, "'{}' is not a size; write it like 4096, 512M or 1.5G", text);
  }
  const double bytes = std::ceil(std::ldexp(quantity->number, *shift));
  if (bytes > 0x1p50) fail(Errc::invalid_argument, "'{}' is too large; the limit is 1024T", text);
  return static_cast<size_t>(bytes);
}

Seconds parse_seconds(std::string_view text) {
  constexpr std::pair<std::string_view, double> units[] = {{"", 1},   {"s", 1},    {"ms", 1e-3},
                                                           {"m", 60}, {"min", 60}, {"h", 3600}};
  constexpr double year = 365 * 24 * 3600;
  if (const auto quantity = split_quantity(text)) {
    for (const auto& [unit, scale] : units) {
      if (quantity->unit != unit) continue;
      if (quantity->number * scale <= year) return Seconds(quantity->number * scale);
      fail(Errc::invalid_argument, "'{}' is too long; the limit is one year", text);
    }
  }
  fail(Errc::invalid_argument, "'{}' is not a time; write it like 30, 0.5, 250ms or 2m", text);
}

int64_t parse_integer(std::string_view text, int64_t least, int64_t most) {
  const std::string clean = normalised(text);
  const char* const end = clean.data() + clean.size();
  int64_t value = 0;
  const auto [rest, error] = std::from_chars(clean.data(), end, value);
  if (error != std::errc{} || rest != end || value < least || value > most) {
    fail(Errc::invalid_argument, "'{}' is not a valid value; give a whole number from {} to {}",
         text, least, most);
  }
  return value;
}

bool parse_switch(std::string_view text) {
  const std::string word = normalised(text);
  if (word == "1" || word == "true" || word == "yes" || word == "on") return true;
  if (word == "0" || word == "false" || word == "no" || word == "off") return false;
  fail(Errc::invalid_argument, "'{}' is neither on nor off; write 1 or 0", text);
}

std::string format_size(size_t bytes) {
  constexpr const char* units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  int unit = 0;
  for (; value >= 1024; value /= 1024) ++unit;
  return fmt::format("{:.4g} {}", value, units[unit]);
}

}  // namespace oneside
