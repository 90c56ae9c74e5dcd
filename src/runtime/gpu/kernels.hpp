#pragma once

#include <map>

#include "oneside/primitives/reduction.hpp"
#include "platform/cuda_driver.hpp"

namespace oneside {

struct Kernel {
  CUfunction function;
  /// Whether its code begins by waiting for the kernel ahead of it, as it does from Hopper on.
  bool awaits_predecessor;
  /// Whether to launch it in clusters of two blocks, with a spare one if need be. MPS deals out
  /// SMs in pairs. A lone block that waits would leave half a pair to another PE, whose
  /// grid then never has its whole share.
  bool in_pairs = false;
};

/// The library's kernels, in the current context. All are loaded at once: loading one later could
/// wait for a kernel that is itself waiting for it.
class Kernels {
 public:
  /// With `in_pairs`, those that wait for other PEs are launched so, where the GPU can.
  explicit Kernels(bool in_pairs);

  CUmodule module() const { return module_; }
  Kernel reduce(Reduction reduction) const {
    return reduce_.at({loop_element(reduction.element, reduction.op), reduction.op});
  }

  Kernel atomic;
  Kernel put_signal;
  Kernel quiet;
  Kernel take_offer;
  Kernel strided;
  Kernel wait;
  Kernel barrier;
  Kernel await_members;
  Kernel move;
  Kernel flush_delayed;
  Kernel post;
  Kernel post_strided;
  Kernel update;
  Kernel copy;

 private:
  CUmodule module_;
  std::map<std::pair<Element, Operator>, Kernel> reduce_;
};

/// `argument` points to the kernel's one argument.
void launch_with(Kernel kernel, unsigned blocks, unsigned threads, CUstream stream, void* argument);

template <class Argument>
void launch(Kernel kernel, unsigned blocks, unsigned threads, CUstream stream, Argument argument) {
  launch_with(kernel, blocks, threads, stream, static_cast<void*>(&argument));
}

}  // namespace oneside
