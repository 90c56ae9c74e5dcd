#pragma once

#include <map>
#include <memory>

#include "oneside/primitives/reduction.hpp"
#include "platform/cuda_driver.hpp"

namespace oneside {

/// The library's kernels, in the current context. All are loaded at once: loading one later could
/// wait for a kernel that is itself waiting for it.
class Kernels {
 public:
  Kernels();

  CUmodule module() const { return module_.get(); }
  CUfunction reduce(Reduction reduction) const {
    return reduce_.at({loop_element(reduction.element, reduction.op), reduction.op});
  }

  CUfunction atomic;
  CUfunction put_signal;
  CUfunction strided;
  CUfunction wait;
  CUfunction meet;
  CUfunction move;
  CUfunction settle;

 private:
  struct Unload {
    void operator()(CUmodule module) const { cuda().cuModuleUnload(module); }
  };

  std::unique_ptr<CUmod_st, Unload> module_;
  std::map<std::pair<Element, Operator>, CUfunction> reduce_;
};

template <class Argument>
void launch(CUfunction kernel, unsigned blocks, unsigned threads, CUstream stream,
            Argument argument) {
  void* arguments[] = {&argument};
  check_cuda(
      cuda().cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, nullptr),
      "launch a kernel");
}

}  // namespace oneside
