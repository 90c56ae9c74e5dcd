// Clang 14 does not know this toolkit's version, and so checks <<<>>> against a call that it lacks.
extern "C" int cudaConfigureCall(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t = nullptr);
