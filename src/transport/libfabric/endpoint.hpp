#pragma once

#include "transport/libfabric/fabric_choice.hpp"
#include "transport/libfabric/libfabric_library.hpp"
#include "transport/rdma/nic.hpp"

namespace oneside::network {

/// A reliable datagram endpoint of libfabric's, with its domain, address vector and completion
/// queue.
class FabricEndpoint {
 public:
  class Region final : public Nic::MemoryRegion {
   public:
    Region(FabricPtr<fid_mr> region, uint64_t address)
        : region_(std::move(region)), address_(address) {}
    Nic::RemoteBuffer remote() const override { return {address_, fi_mr_key(region_.get())}; }
    void* descriptor() const { return fi_mr_desc(region_.get()); }

   private:
    FabricPtr<fid_mr> region_;
    uint64_t address_;
  };

  /// As open_libfabric_nic().
  FabricEndpoint(const FabricChoice& choice, const std::string& device,
                 const TransportConfig& config);

  fid_ep* get() const { return endpoint_.get(); }
  fid_cq* completions() const { return completions_.get(); }
  const fi_info& info() const { return *info_; }
  /// All but `most_inline_bytes`.
  const Nic::Properties& properties() const { return properties_; }

  Blob address() const;
  /// Negative, as an error number of libfabric's, if it is refused.
  int insert(Blobs::Blob address, fi_addr_t& name);
  std::unique_ptr<Region> register_memory(Extent extent, bool on_gpu, Nic::Access access) const;
  /// As Nic's.
  int prepare_to_sleep();
  void wake();
  /// Stops all work, unless the provider wants the regions to go first. It may be called again.
  void close();

  /// Throws, with the PE, the device and the remedy, if `status` is one of libfabric's errors.
  void check(ssize_t status, std::string_view action) const;

 private:
  void open_completions(bool may_wake_up);
  bool set_option(int option, bool value);
  int try_register(fi_mr_attr& wanted, uint64_t flags, fid_mr*& region) const;

  int my_pe_;
  FabricPtr<fi_info> info_;
  Nic::Properties properties_;
  FabricPtr<fid_fabric> fabric_;
  FabricPtr<fid_domain> domain_;
  FabricPtr<fid_av> peers_;
  FabricPtr<fid_cq> completions_;
  FabricPtr<fid_ep> endpoint_;
  int wake_up_ = kNoWakeUp;
};

}  // namespace oneside::network
