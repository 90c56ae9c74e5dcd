#include "api/nvshmem/harness/numbers.hpp"

#include <bit>
#include <complex>
#include <type_traits>

namespace oneside::testing {
namespace {

using Number = std::complex<double>;

struct Traits {
  size_t size;
  bool integer;
  bool has_sign;
};

Traits traits(Type type) {
  switch (type) {
#define TRAITS(name, T) \
  case Type::name##_: return {sizeof(T), std::is_integral_v<T>, std::is_signed_v<T>};
    ONESIDE_RMA_TYPES(TRAITS)  // NOLINT(bugprone-branch-clone): many names are one type.
    case Type::mem:
    case Type::bits8: return {1, false, false};
    case Type::bits16: return {2, false, false};
    case Type::bits32: return {4, false, false};
    case Type::bits64:
    case Type::complexf_: return {8, false, false};
    default: return {16, false, false};
  }
}

bool less(Traits type, uint64_t left, uint64_t right) {
  const uint64_t sign = type.has_sign ? uint64_t{1} << (8 * type.size - 1) : 0;
  return (left ^ sign) < (right ^ sign);
}

/// The reduce that a reducescatter is a part of.
Op whole(Op op) {
  const int distance = static_cast<int>(Op::and_reducescatter) - static_cast<int>(Op::and_reduce);
  return op >= Op::and_reducescatter ? static_cast<Op>(static_cast<int>(op) - distance) : op;
}

template <class T>
T get(const char* element) {
  T value;
  std::memcpy(static_cast<void*>(&value), element, sizeof value);
  return value;
}

template <class T>
void set(char* element, T value) {
  std::memcpy(element, &value, sizeof value);
}

// The 16-bit formats are converted only where that is exact, and never when subnormal.

Number decode(Type type, const char* element) {
  switch (type) {
    case Type::half_: {
      const uint32_t bits = get<uint16_t>(element);
      const uint32_t magnitude = (bits & 0x7fff) == 0 ? 0 : ((bits & 0x7fff) + (112 << 10)) << 13;
      return std::bit_cast<float>((bits & 0x8000) << 16 | magnitude);
    }
    case Type::bfloat16_: return std::bit_cast<float>(uint32_t{get<uint16_t>(element)} << 16);
    case Type::float_: return get<float>(element);
    case Type::double_: return get<double>(element);
    case Type::complexf_: return get<std::complex<float>>(element);
    default: return get<Number>(element);
  }
}

void encode(Type type, char* element, Number value) {
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value.real()));
  switch (type) {
    case Type::half_: {
      const uint32_t magnitude = value.real() == 0 ? 0 : ((bits & 0x7fffffff) >> 13) - (112 << 10);
      return set<uint16_t>(element, (bits >> 16 & 0x8000) | magnitude);
    }
    case Type::bfloat16_: return set<uint16_t>(element, bits >> 16);
    case Type::float_: return set(element, bits);
    case Type::double_: return set(element, value.real());
    case Type::complexf_: return set(element, std::complex<float>(value));
    default: return set(element, value);
  }
}

uint64_t combine_integers(Op op, Traits type, uint64_t a, uint64_t b) {
  switch (op) {
    case Op::and_reduce: return a & b;
    case Op::or_reduce: return a | b;
    case Op::xor_reduce: return a ^ b;
    case Op::min_reduce: return less(type, a, b) ? a : b;
    case Op::max_reduce: return less(type, a, b) ? b : a;
    case Op::sum_reduce: return a + b;
    default: return a * b;
  }
}

Number combine_numbers(Op op, Number a, Number b) {
  switch (op) {
    case Op::min_reduce: return a.real() < b.real() ? a : b;
    case Op::sum_reduce: return a + b;
    case Op::prod_reduce: return a * b;
    default: return a.real() < b.real() ? b : a;
  }
}

/// Never zero, nor with a product that has a zero part, whose sign would depend on the order.
Number exact_operand(Op op, Type type, uint64_t bits) {
  const double sign = (bits & 1) == 0 ? 1 : -1;
  const bool complex = type == Type::complexf_ || type == Type::complexd_;
  if (op == Op::maxloc_reduce) return {sign * (bits >> 12), static_cast<double>(bits >> 1 & 1023)};
  if (op != Op::prod_reduce) return {sign * (1 + (bits >> 1 & 15)) / 4, 1.0 + (bits >> 5 & 15)};
  if (complex) return sign * ((bits & 2) == 0 ? Number(2, 1) : Number(-1, 2));
  return sign * (1 << (bits >> 1) % 3) / 2;
}

}  // namespace

size_t size_of(Type type) { return traits(type).size; }
bool is_integer(Type type) { return traits(type).integer; }

uint64_t Dice::bits() {
  state_ += 0x9e3779b97f4a7c15;
  const uint64_t mixed = (state_ ^ state_ >> 32) * 0xd6e8feb86659fd93;
  return mixed ^ mixed >> 29;
}

Bytes Dice::bytes(size_t count) {
  Bytes noise(count + 8);
  for (size_t at = 0; at < count; at += 8) set(noise.data() + at, bits());
  noise.resize(count);
  return noise;
}

uint64_t load(Type type, const char* element) {
  switch (size_of(type)) {
    case 1: return get<uint8_t>(element);
    case 2: return get<uint16_t>(element);
    case 4: return get<uint32_t>(element);
    default: return get<uint64_t>(element);
  }
}

void store(Type type, char* element, uint64_t bits) { std::memcpy(element, &bits, size_of(type)); }

bool compare(Type type, uint64_t left, int relation, uint64_t right) {
  const uint64_t mask = ~uint64_t{0} >> (64 - 8 * size_of(type));
  const bool below = less(traits(type), left & mask, right & mask);
  const bool above = less(traits(type), right & mask, left & mask);
  switch (relation) {
    case NVSHMEM_CMP_EQ: return !below && !above;
    case NVSHMEM_CMP_NE: return below || above;
    case NVSHMEM_CMP_GT: return above;
    case NVSHMEM_CMP_GE: return !below;
    case NVSHMEM_CMP_LT: return below;
    default: return !above;
  }
}

Bytes operands(Op op, Type type, size_t count, Dice& dice) {
  const size_t size = size_of(type);
  Bytes values = dice.bytes(count * size);
  if (op < Op::and_reduce || is_integer(type)) return values;
  for (size_t i = 0; i < count; ++i) {
    encode(type, &values[i * size], exact_operand(whole(op), type, dice.bits()));
  }
  return values;
}

void combine(Op op, Type type, char* total, const char* input, size_t count) {
  const Traits element = traits(type);
  for (size_t i = 0; i < count; ++i, total += element.size, input += element.size) {
    if (element.integer) {
      store(type, total,
            combine_integers(whole(op), element, load(type, total), load(type, input)));
    } else {
      encode(type, total, combine_numbers(whole(op), decode(type, total), decode(type, input)));
    }
  }
}

}  // namespace oneside::testing
