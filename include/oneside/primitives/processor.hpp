#pragma once

// The primitives are compiled for one processor at a time: by nvcc's device pass for a GPU, or by
// the C++ compiler for CPUs. They are C++17 and use no library, so that any kernel can include
// them.

#ifdef __CUDACC_RTC__
#include <cuda/std/cstdint>
#else
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#endif

#ifdef __CUDA_ARCH__
#define ONESIDE_ON_GPU 1
// With -G an inlined call shares no stack or register with the others, so there they stay calls.
#ifdef __CUDACC_DEBUG__
#define ONESIDE_INLINE __device__ inline
#else
#define ONESIDE_INLINE __device__ __forceinline__
#endif
// For long bodies. A real call about doubles a kernel's registers, so they are inlined too, unless
// a program with very many calls asks for a quicker build.
#ifdef ONESIDE_SMALL_CODE
#define ONESIDE_OUTLINE static __device__ __noinline__
#else
#define ONESIDE_OUTLINE ONESIDE_INLINE
#endif
// For the paths that mapped PEs never take. With -rdc a function's registers can be capped, so that
// it spills and its callers keep their own count. The cap is lost from one that is static.
#if defined(__CUDACC_RDC__) && defined(__local_maxnreg__) && __CUDACC_VER_MAJOR__ >= 13
#define ONESIDE_CAPPED inline __device__ __noinline__ __local_maxnreg__(32)
#define ONESIDE_COLD ONESIDE_CAPPED
#else
#define ONESIDE_CAPPED static __device__ __noinline__
#define ONESIDE_COLD ONESIDE_OUTLINE
#endif
#define ONESIDE_NEVER_INLINE inline __device__ __noinline__
#define ONESIDE_UNROLL _Pragma("unroll")
#define ONESIDE_NO_UNROLL _Pragma("unroll 1")
#else
#define ONESIDE_ON_GPU 0
#define ONESIDE_INLINE inline
#define ONESIDE_OUTLINE inline
#define ONESIDE_COLD inline
#define ONESIDE_NEVER_INLINE inline
#define ONESIDE_UNROLL
#define ONESIDE_NO_UNROLL
#endif

namespace oneside {

template <class T>
ONESIDE_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
ONESIDE_INLINE constexpr T divide_up(T total, T parts) {
  return (total + parts - 1) / parts;
}

ONESIDE_INLINE uint64_t address_of(const void* pointer) {
  return reinterpret_cast<uint64_t>(pointer);
}

/// `value`, though a GPU's compiler cannot tell. What a seldom-used path works out from it is then
/// neither hoisted out of the program's loop nor kept through a wait, where it would hold
/// registers.
template <class T>
ONESIDE_INLINE T opaque(T value) {
#if ONESIDE_ON_GPU
  if constexpr (sizeof(T) == 8) asm volatile("" : "+l"(value));
  if constexpr (sizeof(T) == 4) asm volatile("" : "+r"(value));
#endif
  return value;
}

/// As opaque(), for Clang alone. It keeps all that it can hoist out of a loop in registers, where
/// nvcc works some out again.
template <class T>
ONESIDE_INLINE T unhoisted(T value) {
#ifdef __clang__
  return opaque(value);
#else
  return value;
#endif
}

#if ONESIDE_ON_GPU
/// Zero, and even the assembler cannot tell, which sees through opaque(). It costs a few cycles.
ONESIDE_INLINE uint32_t late_zero() {
  uint32_t sm;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  return sm >> 31;
}
#endif

/// As opaque(), for the assembler too.
template <class T>
ONESIDE_INLINE T late(T value) {
#if ONESIDE_ON_GPU
  return value ^ late_zero();
#else
  return value;
#endif
}

/// A value of up to eight bytes as an integer, and back. Types end here: below, a value is its bits
/// and its width.
template <class T>
ONESIDE_INLINE uint64_t to_bits(T value) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
ONESIDE_INLINE T from_bits(uint64_t bits) {
  T value;
  memcpy(static_cast<void*>(&value), &bits, sizeof(T));
  return value;
}

}  // namespace oneside
