#include "platform/dynamic_library.hpp"

#include <gtest/gtest.h>

#include "platform/error.hpp"

namespace oneside {
namespace {

TEST(DynamicLibrary, AMissingLibraryThrowsOrGivesNothing) {
  EXPECT_THROW(DynamicLibrary("libabsent.so.0"), Error);
  EXPECT_FALSE(DynamicLibrary::try_load("libabsent.so.0"));
  EXPECT_FALSE(DynamicLibrary::defining("absent_function"));
}

TEST(DynamicLibrary, CallsFunctionsByName) {
  for (const auto& libc :
       {DynamicLibrary::try_load("libc.so.6"), DynamicLibrary::defining("abs")}) {
    ASSERT_TRUE(libc);
    EXPECT_EQ(libc->call<int>("abs", -3), 3);
    EXPECT_EQ(libc->call_or(-1, "abs", -3), 3);
    EXPECT_THROW(libc->call<int>("absent_function"), Error);
    EXPECT_EQ(libc->call_or(-1, "absent_function"), -1);
  }
}

}  // namespace
}  // namespace oneside
