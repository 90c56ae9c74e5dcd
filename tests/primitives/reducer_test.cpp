#include <gtest/gtest.h>

#include <cmath>

#include "oneside/primitives/cpu/reducers.hpp"

namespace oneside {
namespace {

template <class Small>
uint16_t narrowed(float value) {
  Small result{};
  narrow(value, result);
  return result.bits;
}

/// Every finite value survives the round trip, and what lies between two rounds to the nearer, or
/// to the even one from the middle.
template <class Small>
void check_rounding(uint16_t infinity) {
  for (uint16_t bits = 0; bits + 1 < infinity; ++bits) {
    const auto next = static_cast<uint16_t>(bits + 1);
    const float low = widen(Small{bits});
    const float middle = low + (widen(Small{next}) - low) / 2;
    ASSERT_EQ(narrowed<Small>(low), bits);
    ASSERT_EQ(narrowed<Small>(-low), bits | 0x8000);
    ASSERT_EQ(narrowed<Small>(std::nextafter(middle, 0.0F)), bits);
    ASSERT_EQ(narrowed<Small>(middle), bits % 2 == 0 ? bits : next);
    ASSERT_EQ(narrowed<Small>(std::nextafter(middle, INFINITY)), next);
  }
  EXPECT_EQ(widen(Small{infinity}), INFINITY);
  EXPECT_EQ(narrowed<Small>(INFINITY), infinity);
  EXPECT_TRUE(std::isnan(widen(Small{narrowed<Small>(NAN)})));
}

TEST(Reducers, HalfRoundsAsIeeeDoes) {
  EXPECT_EQ(widen(Half{0x3c00}), 1.0F);
  EXPECT_EQ(widen(Half{0x0001}), 0x1p-24F);
  EXPECT_EQ(widen(Half{0x7bff}), 65504.0F);
  EXPECT_EQ(narrowed<Half>(65520.0F), 0x7c00);
  check_rounding<Half>(0x7c00);
}

TEST(Reducers, Bfloat16RoundsAsIeeeDoes) {
  EXPECT_EQ(widen(Bfloat16{0x3f80}), 1.0F);
  check_rounding<Bfloat16>(0x7f80);
}

template <class T>
T reduced(Operator op, T a, T b) {
  reducer_for({ElementOf<T>::value, op}).loop(&a, &a, &b, sizeof a);
  return a;
}

TEST(Reducers, IntegersWrapAndKeepTheirSign) {
  EXPECT_EQ(reduced<int>(Operator::sum, INT32_MAX, 1), INT32_MIN);
  EXPECT_EQ(reduced<uint16_t>(Operator::prod, 65535, 65535), 1);
  EXPECT_EQ(reduced<int8_t>(Operator::min, -1, 1), -1);
  EXPECT_EQ(reduced<uint8_t>(Operator::min, 255, 1), 1);
  EXPECT_EQ(reduced<long long>(Operator::bit_xor, -1, 1LL << 40), ~(1LL << 40));
}

TEST(Reducers, MinimumAndMaximumPassOverNan) {
  EXPECT_EQ(reduced<float>(Operator::max, NAN, 2), 2);
  EXPECT_EQ(reduced<float>(Operator::min, 2, NAN), 2);
}

// Between nodes a CPU reduces for kernels, and so needs the loops that only they can ask for.
TEST(Reducers, EveryElementHasOne) {
  for (int code = 0; code <= static_cast<int>(Element::located); ++code) {
    const auto element = static_cast<Element>(code);
    const bool is_complex = element == Element::c32 || element == Element::c64;
    EXPECT_NE(reducer_for({element, is_complex ? Operator::sum : Operator::max}).loop, nullptr)
        << "element " << code;
  }
  EXPECT_EQ(reduced<Located>(Operator::max, {1, 7}, {2, 8}).location, 8);
  EXPECT_EQ(reduced<Located>(Operator::max, {2, 7}, {2, 8}).location, 7);
}

}  // namespace
}  // namespace oneside
