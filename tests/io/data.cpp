#include "io/data.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <random>
#include <set>

namespace oneside::testing {

std::string noise(size_t bytes, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::string text(round_up(bytes, 8), '\0');
  for (size_t at = 0; at < text.size(); at += 8) {
    const uint64_t word = random();
    std::memcpy(&text[at], &word, 8);
  }
  text.resize(bytes);
  return text;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

::testing::AssertionResult same(std::string_view actual, std::string_view expected) {
  if (actual == expected) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << actual.size() << " bytes differ from the " << expected.size() << " expected at byte "
         << std::ranges::mismatch(actual, expected).in1 - actual.begin();
}

std::string listing(const std::filesystem::path& directory) {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    names.insert(entry.path().filename());
  }
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : " ") + name;
  return text;
}

}  // namespace oneside::testing
