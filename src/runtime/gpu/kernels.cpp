#include "runtime/gpu/kernels.hpp"

extern "C" const char oneside_embedded_kernels[];

namespace oneside {

Kernels::Kernels() {
  CUmodule loaded = nullptr;
  check_cuda(cuda().cuModuleLoadData(&loaded, oneside_embedded_kernels),
             "load Oneside's kernels (rebuild it on this machine)");
  module_.reset(loaded);
  const auto find = [=](const char* name) {
    CUfunction kernel = nullptr;
    check_cuda(cuda().cuModuleGetFunction(&kernel, loaded, name), "load one of Oneside's kernels");
    return kernel;
  };
  atomic = find("oneside_atomic");
  put_signal = find("oneside_put_signal");
  strided = find("oneside_strided");
  wait = find("oneside_wait");
  meet = find("oneside_meet");
  move = find("oneside_move");
  settle = find("oneside_settle");
#define ONESIDE_FIND(name, T, op) \
  reduce_[{Element::name, Operator::op}] = find("oneside_reduce_" #name "_" #op);
  ONESIDE_REDUCTIONS(ONESIDE_FIND)
#undef ONESIDE_FIND
}

}  // namespace oneside
