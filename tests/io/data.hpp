#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "platform/units.hpp"

namespace oneside::testing {

/// Bytes that differ from place to place and from seed to seed.
std::string noise(size_t bytes, uint64_t seed = 1);

void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Names the first byte that differs, where EXPECT_EQ would print megabytes.
::testing::AssertionResult same(std::string_view actual, std::string_view expected);

/// The names in a directory, sorted and joined by spaces.
std::string listing(const std::filesystem::path& directory);

}  // namespace oneside::testing
