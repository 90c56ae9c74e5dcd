#pragma once

#include <map>
#include <string>

#include "oneside/primitives/collective.hpp"
#include "platform/cuda_driver.hpp"

namespace oneside {

struct Kernel {
  CUfunction function;
  /// Whether its code begins by waiting for the kernel ahead of it, as it does from Hopper on.
  bool awaits_predecessor;
  /// The blocks of each cluster, with spare ones if need be; see Device::waiting_cluster().
  unsigned cluster = 1;
  /// Of one that is launched in clusters: whether an SM lacks the room for two of its largest
  /// blocks.
  bool is_alone_on_sm = false;
};

/// A kernel for every collective.
struct CollectiveKernels {
  Kernel move;
  Kernel reduce;
  std::map<Element, Kernel> sums{};  ///< Those that are not `reduce`'s.

  /// Whether `reduce` serves it, which looks up the operator at each use.
  bool is_generic(const Collective& call) const {
    return call.reduces() && (call.reduction.op != Operator::sum || !sums.contains(summed(call)));
  }

  Kernel serving(const Collective& call) const {
    if (!call.reduces()) return move;
    return is_generic(call) ? reduce : sums.at(summed(call));
  }

  static Element summed(const Collective& call) {
    return loop_element(call.reduction.element, Operator::sum);
  }
};

/// A module of the library's kernels, in the current context. All are loaded at once: loading one
/// later could wait for a kernel that is itself waiting for it.
class KernelModule {
 public:
  CUmodule module() const { return module_; }

 protected:
  /// Those that wait for other PEs get this `cluster`, where the GPU has clusters.
  KernelModule(const char* image, unsigned cluster);

  Kernel find(const char* name) const;
  Kernel find_waiting(const char* name) const;

 private:
  CUmodule module_;
  unsigned cluster_;
};

/// kernels.cu's.
struct Kernels : KernelModule {
  explicit Kernels(unsigned cluster);

  CollectiveKernels collectives = find_collectives("");
  CollectiveKernels on_grid = find_collectives("_on_grid");
  Kernel atomic = find("oneside_atomic");
  Kernel put_signal = find("oneside_put_signal");
  Kernel quiet = find("oneside_quiet");
  Kernel copy = find("oneside_copy");
  Kernel strided = find("oneside_strided");
  Kernel flush_delayed = find("oneside_flush_delayed");
  Kernel wait = find_waiting("oneside_wait");
  Kernel barrier = find_waiting("oneside_barrier");
  Kernel await_members = find_waiting("oneside_await_members");

 private:
  CollectiveKernels find_collectives(const std::string& suffix) const;
};

/// proxy_kernels.cu's.
struct ProxyKernels : KernelModule {
  explicit ProxyKernels(unsigned cluster);

  CollectiveKernels collectives{find_waiting("oneside_move"), find_waiting("oneside_reduce")};
  Kernel update = find("oneside_update");
  Kernel take_offer = find("oneside_take_offer");
  Kernel try_nic = find("oneside_try_nic");
  Kernel post = find_waiting("oneside_post");
  Kernel post_strided = find_waiting("oneside_post_strided");
};

/// multicast_kernels.cu's. They are for PEs that each have a GPU.
struct MulticastKernels : KernelModule {
  MulticastKernels();

  Kernel collective = find("oneside_multicast");
  Kernel try_multicast = find("oneside_try_multicast");
};

/// `argument` points to the kernel's one argument.
void launch_with(Kernel kernel, unsigned blocks, unsigned threads, CUstream stream, void* argument);

template <class Argument>
void launch(Kernel kernel, unsigned blocks, unsigned threads, CUstream stream, Argument argument) {
  launch_with(kernel, blocks, threads, stream, static_cast<void*>(&argument));
}

}  // namespace oneside
