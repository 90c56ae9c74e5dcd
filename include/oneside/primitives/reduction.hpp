#pragma once

#include "oneside/primitives/processor.hpp"

// What a reduction computes. Members are combined in the order of their ranks, so every PE gets the
// same bits, in every form and at every size.

namespace oneside {

enum class Operator : uint8_t { sum, prod, min, max, bit_and, bit_or, bit_xor };

struct Half {
  uint16_t bits;
};
struct Bfloat16 {
  uint16_t bits;
};
template <class Real>
struct Complex {
  Real real;
  Real imaginary;
};
/// A value and where it was found; it orders by the value alone.
struct Located {
  double value;
  double location;
};

// clang-format off
/// X(name, type, op) for every reduction that needs a loop of its own. Sums, products and bitwise
/// operators give the same bits whatever the sign, and the bitwise ones whatever the width.
#define ONESIDE_REDUCTIONS(X)                                                                     \
  ONESIDE_ARITHMETIC(X, u8, uint8_t)    ONESIDE_ORDER(X, i8, int8_t)   ONESIDE_ORDER(X, u8, uint8_t)   \
  ONESIDE_ARITHMETIC(X, u16, uint16_t)  ONESIDE_ORDER(X, i16, int16_t) ONESIDE_ORDER(X, u16, uint16_t) \
  ONESIDE_ARITHMETIC(X, u32, uint32_t)  ONESIDE_ORDER(X, i32, int32_t) ONESIDE_ORDER(X, u32, uint32_t) \
  ONESIDE_ARITHMETIC(X, u64, uint64_t)  ONESIDE_ORDER(X, i64, int64_t) ONESIDE_ORDER(X, u64, uint64_t) \
  ONESIDE_ARITHMETIC(X, f16, Half)      ONESIDE_ORDER(X, f16, Half)                               \
  ONESIDE_ARITHMETIC(X, bf16, Bfloat16) ONESIDE_ORDER(X, bf16, Bfloat16)                          \
  ONESIDE_ARITHMETIC(X, f32, float)     ONESIDE_ORDER(X, f32, float)                              \
  ONESIDE_ARITHMETIC(X, f64, double)    ONESIDE_ORDER(X, f64, double)                             \
  ONESIDE_ARITHMETIC(X, c32, Complex<float>) ONESIDE_ARITHMETIC(X, c64, Complex<double>)          \
  X(u8, uint8_t, bit_and) X(u8, uint8_t, bit_or) X(u8, uint8_t, bit_xor)
#define ONESIDE_ARITHMETIC(X, name, T) X(name, T, sum) X(name, T, prod)
#define ONESIDE_ORDER(X, name, T) X(name, T, min) X(name, T, max)
// clang-format on

/// Each signed integer is followed by its unsigned twin.
enum class Element : uint8_t {
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  f16,
  bf16,
  f32,
  f64,
  c32,
  c64,
  long_double,
  located
};

template <class T>
struct ElementOf {
  static constexpr int log2_size = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
  static constexpr auto value =
      static_cast<Element>(2 * log2_size + (static_cast<T>(-1) > T{0} ? 1 : 0));
};
#define ONESIDE_ELEMENT(T, name)                    \
  template <>                                       \
  struct ElementOf<T> {                             \
    static constexpr Element value = Element::name; \
  }
ONESIDE_ELEMENT(Half, f16);
ONESIDE_ELEMENT(Bfloat16, bf16);
ONESIDE_ELEMENT(float, f32);
ONESIDE_ELEMENT(double, f64);
ONESIDE_ELEMENT(Complex<float>, c32);
ONESIDE_ELEMENT(Complex<double>, c64);
ONESIDE_ELEMENT(long double, long_double);
ONESIDE_ELEMENT(Located, located);

struct Reduction {
  Element element = Element::i8;
  Operator op = Operator::sum;
};

/// The element of the loop in ONESIDE_REDUCTIONS that serves `element` under `op`.
ONESIDE_INLINE constexpr Element loop_element(Element element, Operator op) {
  if (op >= Operator::bit_and) return Element::u8;
  if (op >= Operator::min || element > Element::u64) return element;
  return static_cast<Element>(static_cast<int>(element) | 1);
}

/// Integers wrap round. A minimum or maximum passes over NaN.
template <Operator Op, class T>
ONESIDE_INLINE T combine_elements(T a, T b) {
  // `* 1U` keeps narrow unsigned operands from becoming int, which could overflow.
  if constexpr (Op == Operator::sum)
    return static_cast<T>(a + b);
  else if constexpr (Op == Operator::prod)
    return static_cast<T>(a * 1U * b);
  else if constexpr (Op == Operator::min)
    return b < a || a != a ? b : a;  // NOLINT(misc-redundant-expression)
  else if constexpr (Op == Operator::max)
    return b > a || a != a ? b : a;  // NOLINT(misc-redundant-expression)
  else if constexpr (Op == Operator::bit_and)
    return a & b;
  else if constexpr (Op == Operator::bit_or)
    return a | b;
  else
    return a ^ b;
}

template <Operator Op, class Real>
ONESIDE_INLINE Complex<Real> combine_elements(Complex<Real> a, Complex<Real> b) {
  if (Op == Operator::sum) return {a.real + b.real, a.imaginary + b.imaginary};
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

/// Of equal values, the lowest rank's stays.
template <Operator Op>
ONESIDE_INLINE Located combine_elements(Located a, Located b) {
  static_assert(Op == Operator::max);
  return b.value > a.value ? b : a;
}

/// Stands in for a reducer in the collectives that only move data.
struct NoReducer {};

}  // namespace oneside
