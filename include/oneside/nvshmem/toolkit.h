/* What the API takes from the C library and from CUDA, and its mocks where there is no toolkit.
 * Programs written for NVSHMEM count on these includes. */
#pragma once

#if defined(__CUDACC__)
#define ONESIDE_HAS_CUDA 1
#elif defined(ONESIDE_NO_CUDA)
#define ONESIDE_HAS_CUDA 0
#elif __has_include(<cuda_runtime.h>)
#define ONESIDE_HAS_CUDA 1
#else
#define ONESIDE_HAS_CUDA 0
#endif

#ifdef __CUDACC_RTC__
#include <cuda/std/climits>
#include <cuda/std/cstddef>
#include <cuda/std/cstdint>
#else
#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#if ONESIDE_HAS_CUDA
#include <cuda.h>
#include <cuda_runtime.h>
#else
typedef struct CUstream_st* cudaStream_t;
typedef struct CUmod_st* CUmodule;
typedef struct CUlib_st* CUlibrary;
#endif
#endif

/* Both spellings of a 16-bit number are passed alike. */
#if ONESIDE_HAS_CUDA && defined(__cplusplus)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
typedef __half oneside_half;
typedef __nv_bfloat16 oneside_bfloat16;
#else
typedef struct {
  unsigned short bits;
} oneside_half;
typedef struct {
  unsigned short bits;
} oneside_bfloat16;
#endif

/* ONESIDE_EXPORT marks what the library defines; ONESIDE_ANYWHERE, what kernels can call too. */
#ifdef __CUDACC_RTC__
#define ONESIDE_EXPORT
#else
#define ONESIDE_EXPORT __attribute__((visibility("default")))
#endif

#ifdef __CUDACC__
#define ONESIDE_ANYWHERE ONESIDE_EXPORT __host__ __device__
#else
#define ONESIDE_ANYWHERE ONESIDE_EXPORT
#endif
