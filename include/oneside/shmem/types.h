/* OpenSHMEM's type families. Each calls X(_name, type, with) for its members.
 *
 * A family's _DISTINCT list has each type once, for generic selection and overloading. Its _ALL
 * list adds the names that are typedefs of those. */
#pragma once

__extension__ typedef float _Complex oneside_complexf;
__extension__ typedef double _Complex oneside_complexd;

/* clang-format off */
#define ONESIDE_SHMEM_WIDE_SIGNED(X, with) \
  X(_int, int, with) X(_long, long, with) X(_longlong, long long, with)
#define ONESIDE_SHMEM_WIDE_UNSIGNED(X, with) \
  X(_uint, unsigned int, with) X(_ulong, unsigned long, with) X(_ulonglong, unsigned long long, with)
#define ONESIDE_SHMEM_WIDE_TYPEDEFS(X, with) \
  X(_int32, int32_t, with) X(_int64, int64_t, with) X(_uint32, uint32_t, with) \
  X(_uint64, uint64_t, with) X(_size, size_t, with)
#define ONESIDE_SHMEM_NARROW_TYPEDEFS(X, with) \
  X(_int16, int16_t, with) X(_uint8, uint8_t, with) X(_uint16, uint16_t, with)
#define ONESIDE_SHMEM_REALS(X, with) \
  X(_float, float, with) X(_double, double, with) X(_longdouble, long double, with)
#define ONESIDE_SHMEM_COMPLEXES(X, with) \
  X(_complexf, oneside_complexf, with) X(_complexd, oneside_complexd, with)

#define ONESIDE_SHMEM_ATOMIC_DISTINCT(X, with) \
  ONESIDE_SHMEM_WIDE_SIGNED(X, with) ONESIDE_SHMEM_WIDE_UNSIGNED(X, with)
#define ONESIDE_SHMEM_ATOMIC_ALL(X, with) ONESIDE_SHMEM_ATOMIC_DISTINCT(X, with) \
  ONESIDE_SHMEM_WIDE_TYPEDEFS(X, with) X(_ptrdiff, ptrdiff_t, with)

#define ONESIDE_SHMEM_EXTENDED_DISTINCT(X, with) ONESIDE_SHMEM_ATOMIC_DISTINCT(X, with) \
  X(_float, float, with) X(_double, double, with)
#define ONESIDE_SHMEM_EXTENDED_ALL(X, with) ONESIDE_SHMEM_ATOMIC_ALL(X, with) \
  X(_float, float, with) X(_double, double, with)

#define ONESIDE_SHMEM_BITWISE_DISTINCT(X, with) ONESIDE_SHMEM_WIDE_UNSIGNED(X, with) \
  X(_int32, int32_t, with) X(_int64, int64_t, with)
#define ONESIDE_SHMEM_BITWISE_ALL(X, with) ONESIDE_SHMEM_BITWISE_DISTINCT(X, with) \
  X(_uint32, uint32_t, with) X(_uint64, uint64_t, with)

#define ONESIDE_SHMEM_WAIT_DISTINCT(X, with) ONESIDE_SHMEM_ATOMIC_DISTINCT(X, with) \
  X(_short, short, with) X(_ushort, unsigned short, with)
#define ONESIDE_SHMEM_WAIT_ALL(X, with) ONESIDE_SHMEM_ATOMIC_ALL(X, with) \
  X(_short, short, with) X(_ushort, unsigned short, with)

/* Also the types of a minimum or a maximum. */
#define ONESIDE_SHMEM_RMA_DISTINCT(X, with) ONESIDE_SHMEM_WAIT_DISTINCT(X, with) \
  X(_char, char, with) X(_schar, signed char, with) X(_uchar, unsigned char, with) \
  ONESIDE_SHMEM_REALS(X, with)
#define ONESIDE_SHMEM_RMA_ALL(X, with) ONESIDE_SHMEM_RMA_DISTINCT(X, with) \
  X(_int8, int8_t, with) ONESIDE_SHMEM_NARROW_TYPEDEFS(X, with) ONESIDE_SHMEM_WIDE_TYPEDEFS(X, with) \
  X(_ptrdiff, ptrdiff_t, with)

#define ONESIDE_SHMEM_SUM_DISTINCT(X, with) \
  ONESIDE_SHMEM_RMA_DISTINCT(X, with) ONESIDE_SHMEM_COMPLEXES(X, with)
#define ONESIDE_SHMEM_SUM_ALL(X, with) ONESIDE_SHMEM_RMA_ALL(X, with) ONESIDE_SHMEM_COMPLEXES(X, with)

/* The types of a bitwise reduction. */
#define ONESIDE_SHMEM_MASK_DISTINCT(X, with) ONESIDE_SHMEM_WAIT_DISTINCT(X, with) \
  X(_uchar, unsigned char, with) X(_int8, int8_t, with)
#define ONESIDE_SHMEM_MASK_ALL(X, with) ONESIDE_SHMEM_MASK_DISTINCT(X, with) \
  ONESIDE_SHMEM_NARROW_TYPEDEFS(X, with) ONESIDE_SHMEM_WIDE_TYPEDEFS(X, with)

/* The types of active-set reductions. */
#define ONESIDE_SHMEM_OLD_MASKS(X, with) ONESIDE_SHMEM_WAIT_DISTINCT(X, with) X(_uchar, unsigned char, with)
#define ONESIDE_SHMEM_OLD_ORDERED(X, with) \
  X(_short, short, with) ONESIDE_SHMEM_WIDE_SIGNED(X, with) ONESIDE_SHMEM_REALS(X, with)
#define ONESIDE_SHMEM_OLD_SUMS(X, with) ONESIDE_SHMEM_OLD_ORDERED(X, with) ONESIDE_SHMEM_COMPLEXES(X, with)

/* X(bits) */
#define ONESIDE_SHMEM_SIZES(X) X(8) X(16) X(32) X(64) X(128)
/* clang-format on */
