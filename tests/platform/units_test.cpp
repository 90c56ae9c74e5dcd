#include "platform/units.hpp"

#include <gtest/gtest.h>

#include "platform/error.hpp"

namespace oneside {
namespace {

TEST(Units, SizesReadAsPeopleWriteThem) {
  EXPECT_EQ(parse_size("1073741824"), GiB);
  EXPECT_EQ(parse_size("512m"), 512 * MiB);
  EXPECT_EQ(parse_size("1G"), GiB);
  EXPECT_EQ(parse_size("1.5g"), 1536 * MiB);
  EXPECT_EQ(parse_size(" 2 GiB\r\n"), 2 * GiB);
  EXPECT_EQ(parse_size("8kB"), 8 * KiB);
  EXPECT_EQ(parse_size("3.1M"), 3250586U);
  EXPECT_EQ(parse_size("0"), 0U);
}

TEST(Units, MalformedSizesAreRefused) {
  for (const char* text :
       {"", "G", "-1", "-0", "1X", "1GG", "1,5G", "nan", "inf", "1e30", "0x10"}) {
    EXPECT_THROW(parse_size(text), Error) << text;
  }
}

TEST(Units, Times) {
  EXPECT_EQ(parse_seconds("30").count(), 30);
  EXPECT_EQ(parse_seconds("250ms").count(), 0.25);
  EXPECT_EQ(parse_seconds("2M").count(), 120);
  for (const char* text : {"", "soon", "-1", "3 days", "1e99"}) {
    EXPECT_THROW(parse_seconds(text), Error) << text;
  }
}

TEST(Units, IntegersKeepToTheirRange) {
  EXPECT_EQ(parse_integer(" 7 ", 1, 7), 7);
  for (const char* text : {"0", "8", "", "3.5", "2x", "99999999999999999999"}) {
    EXPECT_THROW(parse_integer(text, 1, 7), Error) << text;
  }
}

TEST(Units, SizesPrintInTheLargestUnit) {
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(1536 * MiB), "1.5 GiB");
  EXPECT_EQ(format_size(SIZE_MAX), "16 EiB");
}

}  // namespace
}  // namespace oneside
