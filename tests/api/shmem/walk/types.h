/* The standard's tables of types, written apart from the headers' own so that each checks the
 * other. Each calls X(_name, type, with). */
#pragma once

/* clang-format off */
#define BITWISE_TYPES(X, with) \
  X(_uint, unsigned, with) X(_ulong, unsigned long, with) X(_ulonglong, unsigned long long, with) \
  X(_int32, int32_t, with) X(_uint32, uint32_t, with) X(_int64, int64_t, with) X(_uint64, uint64_t, with)
#define SIGNED_TYPES(X, with) X(_longlong, long long, with) X(_long, long, with) X(_int, int, with)
#define ATOMIC_TYPES(X, with) BITWISE_TYPES(X, with) SIGNED_TYPES(X, with) \
  X(_size, size_t, with) X(_ptrdiff, ptrdiff_t, with)
#define EXTENDED_TYPES(X, with) ATOMIC_TYPES(X, with) X(_double, double, with) X(_float, float, with)
#define SHORT_TYPES(X, with) X(_ushort, unsigned short, with) X(_short, short, with)
#define WAIT_TYPES(X, with) ATOMIC_TYPES(X, with) SHORT_TYPES(X, with)
#define NARROW_TYPES(X, with) SHORT_TYPES(X, with) X(_uchar, unsigned char, with) \
  X(_int8, int8_t, with) X(_uint8, uint8_t, with) X(_int16, int16_t, with) X(_uint16, uint16_t, with)
#define RMA_TYPES(X, with) EXTENDED_TYPES(X, with) NARROW_TYPES(X, with) \
  X(_longdouble, long double, with) X(_schar, signed char, with) X(_char, char, with)
#define MASK_TYPES(X, with) BITWISE_TYPES(X, with) SIGNED_TYPES(X, with) NARROW_TYPES(X, with) \
  X(_size, size_t, with)
#define SUM_TYPES(X, with) RMA_TYPES(X, with) \
  X(_complexd, double _Complex, with) X(_complexf, float _Complex, with)
/* clang-format on */
