#pragma once

#include "api/shmem/walk/place.h"

/* The words are 1, 2, 3 and 2. Each operand comes as one value, or as one for each word. */
#define SET_WAITS(type, suffix, zero, two, three)                                              \
  NAME(type, _wait_until_all##suffix)(words, 4, NULL, SHMEM_CMP_GT, zero);                     \
  NAME(type, _wait_until_all##suffix)(words, 4, without_even, SHMEM_CMP_EQ, two);              \
  NAME(type, _wait_until_all##suffix)(words, 4, without_any, SHMEM_CMP_EQ, zero);              \
  CHECK(NAME(type, _test_all##suffix)(words, 4, without_even, SHMEM_CMP_EQ, two) == 1);        \
  CHECK(NAME(type, _test_all##suffix)(words, 4, NULL, SHMEM_CMP_EQ, two) == 0);                \
  CHECK(NAME(type, _test_all##suffix)(words, 0, NULL, SHMEM_CMP_EQ, zero) == 1);               \
  CHECK(NAME(type, _wait_until_any##suffix)(words, 4, NULL, SHMEM_CMP_GE, three) == 2);        \
  CHECK(NAME(type, _wait_until_any##suffix)(words, 4, without_any, SHMEM_CMP_GE, two) ==       \
        SIZE_MAX);                                                                             \
  CHECK(NAME(type, _test_any##suffix)(words, 4, NULL, SHMEM_CMP_LT, two) == 0);                \
  CHECK(NAME(type, _test_any##suffix)(words, 4, without_even, SHMEM_CMP_NE, two) == SIZE_MAX); \
  CHECK(NAME(type, _wait_until_some##suffix)(words, 4, found, NULL, SHMEM_CMP_EQ, two) == 2);  \
  CHECK(found[0] == 1 && found[1] == 3);                                                       \
  CHECK(NAME(type, _wait_until_some##suffix)(words, 0, found, NULL, SHMEM_CMP_EQ, two) == 0);  \
  CHECK(NAME(type, _test_some##suffix)(words, 4, found, NULL, SHMEM_CMP_NE, two) == 2);        \
  CHECK(found[0] == 0 && found[1] == 2);                                                       \
  CHECK(NAME(type, _test_some##suffix)(words, 4, found, NULL, SHMEM_CMP_LE, zero) == 0);

static const int without_even[4] = {1, 0, 1, 0};
static const int without_any[4] = {1, 1, 1, 1};

#define WAITS(type, T, unused)                                                     \
  static void waits##type(void) {                                                  \
    static T words[5];                                                             \
    const T sent[5] = {1, 2, 3, 2, (T)-1};                                         \
    const T operands[3][4] = {{0, 0, 0, 0}, {2, 2, 2, 2}, {3, 3, 3, 3}};           \
    T mixed[4] = {1, 2, 3, 2};                                                     \
    size_t found[4];                                                               \
    for (int i = 4; i >= 0; --i) NAME(type, _p)(&words[i], sent[i], next);         \
    shmem_quiet();                                                                 \
    NAME(type, _wait)(&words[4], 0);                                               \
    NAME(type, _wait_until)(&words[0], SHMEM_CMP_EQ, 1);                           \
    CHECK(NAME(type, _test)(&words[4], SHMEM_CMP_LT, 1) == ((T)-1 < (T)1));        \
    CHECK(NAME(type, _test)(&words[4], SHMEM_CMP_EQ, (T)-1) == 1);                 \
    SET_WAITS(type, , 0, 2, 3)                                                     \
    SET_WAITS(type, _vector, operands[0], operands[1], operands[2])                \
    CHECK(NAME(type, _test_all_vector)(words, 4, NULL, SHMEM_CMP_EQ, mixed) == 1); \
  }
WAIT_TYPES(WAITS, )
