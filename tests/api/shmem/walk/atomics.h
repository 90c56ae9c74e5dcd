#pragma once

#include "api/shmem/walk/place.h"

/* Each PE works on the middle word of the next PE's three. The outer ones must stay as they are. */
#define BEGIN_ATOMICS(T)       \
  static T words[3];           \
  T* const word = &words[1];   \
  T fetched = 0;               \
  words[0] = words[2] = (T)99; \
  *word = (T)value_of(me, 0);  \
  settle();
#define END_ATOMICS(T, expected) \
  settle();                      \
  CHECK(words[0] == (T)99 && *word == (T)(expected) && words[2] == (T)99);

/* Only a quiet orders an atomic that fetches nothing, or fetches later, before the next. */
#define DONE(call) ((call), shmem_ctx_quiet(context), shmem_quiet())
#define FETCHED(type, stem, ...) (DONE(CALL(type, stem, &fetched, __VA_ARGS__)), fetched)

#define EXTENDED_ATOMICS(type, T, unused)                                           \
  static void extended_atomics##type(void) {                                        \
    BEGIN_ATOMICS(T)                                                                \
    CHECK(CALL(type, _atomic_fetch, (const T*)word, next) == (T)value_of(next, 0)); \
    DONE(CALL(type, _atomic_set, word, (T)-2, next));                               \
    CHECK(FETCHED(type, _atomic_fetch_nbi, word, next) == (T)-2);                   \
    CHECK(CALL(type, _atomic_swap, word, (T)3, next) == (T)-2);                     \
    CHECK(FETCHED(type, _atomic_swap_nbi, word, (T)value_of(me, 1), next) == (T)3); \
    END_ATOMICS(T, value_of(previous, 1))                                           \
    if (context != SHMEM_CTX_INVALID) return;                                       \
    settle();                                                                       \
    DONE(NAME(type, _set)(word, (T)4, next));                                       \
    CHECK(NAME(type, _swap)(word, (T)5, next) == (T)4);                             \
    CHECK(NAME(type, _fetch)(word, next) == (T)5);                                  \
    END_ATOMICS(T, 5)                                                               \
  }
EXTENDED_TYPES(EXTENDED_ATOMICS, )

#define STANDARD_ATOMICS(type, T, unused)                                            \
  static void standard_atomics##type(void) {                                         \
    BEGIN_ATOMICS(T)                                                                 \
    const T first = (T)value_of(next, 0);                                            \
    CHECK(CALL(type, _atomic_compare_swap, word, (T)0, (T)1, next) == first);        \
    CHECK(CALL(type, _atomic_compare_swap, word, first, (T)7, next) == first);       \
    CHECK(FETCHED(type, _atomic_compare_swap_nbi, word, (T)7, (T)-2, next) == (T)7); \
    DONE(CALL(type, _atomic_inc, word, next));                                       \
    CHECK(CALL(type, _atomic_fetch_inc, word, next) == (T)-1);                       \
    CHECK(FETCHED(type, _atomic_fetch_inc_nbi, word, next) == (T)0);                 \
    DONE(CALL(type, _atomic_add, word, (T)10, next));                                \
    CHECK(CALL(type, _atomic_fetch_add, word, (T)-3, next) == (T)11);                \
    CHECK(FETCHED(type, _atomic_fetch_add_nbi, word, (T)me, next) == (T)8);          \
    END_ATOMICS(T, 8 + previous)                                                     \
    if (context != SHMEM_CTX_INVALID) return;                                        \
    settle();                                                                        \
    CHECK(NAME(type, _cswap)(word, (T)(8 + me), (T)20, next) == (T)(8 + me));        \
    DONE(NAME(type, _inc)(word, next));                                              \
    CHECK(NAME(type, _finc)(word, next) == (T)21);                                   \
    DONE(NAME(type, _add)(word, (T)5, next));                                        \
    CHECK(NAME(type, _fadd)(word, (T)6, next) == (T)27);                             \
    END_ATOMICS(T, 33)                                                               \
  }
ATOMIC_TYPES(STANDARD_ATOMICS, )

#define BITWISE_STEPS(type, T, stem, op, first, second, third)                    \
  DONE(CALL(type, _atomic##stem, word, (T)first, next));                          \
  model op(T) first;                                                              \
  CHECK(CALL(type, _atomic_fetch##stem, word, (T)second, next) == model);         \
  model op(T) second;                                                             \
  CHECK(FETCHED(type, _atomic_fetch##stem##_nbi, word, (T)third, next) == model); \
  model op(T) third;
#define BITWISE_ATOMICS(type, T, unused)                        \
  static void bitwise_atomics##type(void) {                     \
    BEGIN_ATOMICS(T)                                            \
    T model = (T)value_of(next, 0);                             \
    BITWISE_STEPS(type, T, _or, |=, 0x181, 0x300, -0x1000)      \
    BITWISE_STEPS(type, T, _xor, ^=, 0x500, 0x1400, 0x2800)     \
    BITWISE_STEPS(type, T, _and, &=, ~0x90, ~0x300, ~0x5000)    \
    CHECK(CALL(type, _atomic_swap, word, (T)1, next) == model); \
    END_ATOMICS(T, 1)                                           \
  }
BITWISE_TYPES(BITWISE_ATOMICS, )
