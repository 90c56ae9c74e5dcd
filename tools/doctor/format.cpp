#include "doctor/format.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "platform/units.hpp"
#include "topology/text.hpp"

namespace oneside::doctor {
namespace {

constexpr size_t kLongestText = 4 * KiB;
constexpr size_t kLongestList = 8;

/// The bytes in the character that starts `text`, or 0 if it is broken or not for showing.
size_t visible_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7f >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  constexpr char32_t kLeast[] = {0xa0, 0x800, 0x10000};
  constexpr std::pair<char32_t, char32_t> kHidden[] = {
      {0x061c, 0x061c}, {0x200b, 0x200f}, {0x2028, 0x202e}, {0x2060, 0x206f},
      {0xd800, 0xdfff}, {0xfeff, 0xfeff}, {0xfffe, 0xffff}, {0xe0000, 0x1fffff}};
  const auto hides = [&](const auto& range) { return code >= range.first && code <= range.second; };
  return code < kLeast[length - 2] || std::ranges::any_of(kHidden, hides) ? 0 : length;
}

std::vector<int64_t> numbers_of(std::string_view version) {
  std::vector<int64_t> numbers;
  for (const std::string& part : split(version, ".")) {
    numbers.push_back(to_integer(part).value_or(0));
  }
  numbers.resize(4);
  return numbers;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty() && safe.size() < kLongestText) {
    const size_t length = visible_length(text);
    if (length == 0) safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    safe += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

std::string shell_word(const std::string& text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) || contains("_-.:/,", std::string(1, c));
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return text;
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

std::string joined(const Strings& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) text.append(&item == items.data() ? "" : separator) += item;
  return text;
}

std::string listed(const Strings& items, std::string_view separator) {
  if (items.size() <= kLongestList + 1) return joined(items, separator);
  return fmt::format("{} and {} more",
                     joined({items.begin(), items.begin() + kLongestList}, separator),
                     items.size() - kLongestList);
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with("ch") ? "es" : "s");
}

std::string version_in(std::string_view text) {
  for (std::string word : words_of(text)) {
    word = word.substr(0, word.find_first_not_of("0123456789."));
    while (word.ends_with('.')) word.pop_back();
    if (contains(word, ".") && !word.starts_with('.')) return word;
  }
  return "";
}

bool older(std::string_view version, std::string_view other) {
  const std::string known = version_in(version);
  return !known.empty() && numbers_of(known) < numbers_of(other);
}

}  // namespace oneside::doctor
