// Every driver function that Oneside binds, as one that succeeds and does nothing.

#include "platform/cuda_driver.hpp"

#define SPELLING(name) #name
#define DO_NOTHING(name)                                           \
  [[gnu::weak]] CUresult nothing_for_##name() asm(SPELLING(name)); \
  CUresult nothing_for_##name() { return CUDA_SUCCESS; }
ONESIDE_CUDA_FUNCTIONS(DO_NOTHING)
