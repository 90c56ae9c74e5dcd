#include "topology/text.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

namespace oneside {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view space = " \t\r\n\v\f";
  const size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    if (const auto piece = trimmed(text.substr(0, end)); !piece.empty()) pieces.emplace_back(piece);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::optional<int64_t> to_integer(std::string_view text, int base) {
  text = trimmed(text);
  const auto whole = [&](auto value) -> std::optional<int64_t> {
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value, base);
    if (error != std::errc{} || stop != end) return std::nullopt;
    return static_cast<int64_t>(value);
  };
  if (base != 16) return whole(int64_t{});
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  return whole(uint64_t{});
}

std::optional<double> leading_number(std::string_view text) {
  text = trimmed(text);
  double value = -1;
  std::from_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed);
  if (value >= 0 && value <= 1e6) return value;
  return std::nullopt;
}

std::optional<std::string> field(std::string_view text, std::string_view key) {
  for (const std::string& line : lines_of(text)) {
    if (!line.starts_with(key)) continue;
    const std::string_view rest = trimmed(std::string_view(line).substr(key.size()));
    if (rest.starts_with(':')) return std::string(trimmed(rest.substr(1)));
  }
  return std::nullopt;
}

bool natural_less(const std::string& a, const std::string& b) {
  return ::strverscmp(a.c_str(), b.c_str()) < 0;
}

}  // namespace oneside
