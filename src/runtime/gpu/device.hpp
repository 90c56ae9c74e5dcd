#pragma once

#include "bootstrap/bootstrap.hpp"
#include "platform/cuda_driver.hpp"

namespace oneside {

/// The GPU that a PE is bound to: the calling thread's, or GPU 0 if it has none, as with CUDA
/// itself.
class Device {
 public:
  /// Collective. PE 0 says once if the PEs' GPUs will be slow together.
  Device(Bootstrap& bootstrap, const Settings& settings);

  /// Throws once the program has destroyed it.
  CUcontext context() const {
    if (!context_.is_alive()) fail_reset();
    return context_.handle();
  }
  CUdevice handle() const { return device_; }
  /// Those that this PE can count on while the PEs that share its GPU are busy too.
  int sm_count() const { return sm_count_; }
  /// How many blocks are sure to run at once on all PEs, when `fitting` fill sm_count().
  /// Even shares of MPS need not fit on a GPU together, so only those that `oneside run` has tried
  /// count in full.
  int sure_blocks(int fitting) const {
    return share_ == Share::untried ? (fitting + 1) / 2 : fitting;
  }
  /// Whether other PEs count on filling their whole shares of this GPU.
  bool has_tried_share() const { return share_ == Share::tried; }
  /// The blocks of a cluster, for a kernel that waits for such PEs. MPS deals out SMs in pairs, so
  /// a lone block would leave half a pair to a peer, whose grid then never has its whole share. It
  /// also takes a share of eight SMs from one GPC, even where five waiting pairs have left fewer.
  /// It puts a cluster of four elsewhere.
  unsigned waiting_cluster() const { return !has_tried_share() ? 1 : sharers_ <= 4 ? 2 : 4; }
  /// Whether a stream's next kernel may start before the last has ended. Under MPS it may then get
  /// scattered SMs, and while it waits there for a peer, that peer cannot fill its own share.
  bool may_overlap_kernels() const { return sharers_ == 1; }
  /// The PEs on this GPU, this one included.
  int sharers() const { return sharers_; }
  int attribute(CUdevice_attribute which) const;
  /// Throws if the program has loaded cuBLAS on a share from `oneside run` that does not suit it.
  void check_cublas() const;

 private:
  /// Of a GPU that MPS divides among several PEs.
  enum class Share { none, tried, untried };

  [[noreturn]] static void fail_reset();
  bool misleads_cublas() const;

  Context context_;
  CUdevice device_ = 0;
  int sm_count_ = 0;
  int sharers_ = 1;
  bool suits_cublas_ = true;
  Share share_ = Share::none;
};

}  // namespace oneside
