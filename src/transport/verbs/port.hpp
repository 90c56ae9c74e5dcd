#pragma once

#include "platform/settings.hpp"
#include "transport/rdma/nic.hpp"
#include "transport/verbs/gid_choice.hpp"
#include "transport/verbs/verbs_library.hpp"

namespace oneside::network {

/// What a peer must know of a port to reach it.
struct PortAddress {
  Gid gid;
  uint16_t lid;
  uint8_t mtu;         ///< An ibv_mtu.
  uint8_t most_reads;  ///< That one of its queue pairs serves at a time, atomics included.
  bool is_roce;
  bool needs_grh;  ///< Even within its subnet.
};

/// One end of a reliable connection.
struct QueuePairAddress {
  uint32_t number;
  uint32_t first_packet;  ///< Its sequence number, of 24 bits.
};

/// An open port of an InfiniBand or RoCE device, with a protection domain. Any thread may use it.
/// What is made from it must go before it does.
class Port {
 public:
  class Region final : public Nic::MemoryRegion {
   public:
    Region(VerbsPtr<ibv_mr> region, const void* begin, bool on_gpu)
        : region_(std::move(region)), begin_(address_of(begin)), on_gpu_(on_gpu) {}
    /// Both keys go with the memory's own addresses, on a GPU too.
    Nic::RemoteBuffer remote() const override { return {begin_, region_->rkey}; }
    uint32_t local_key() const { return region_->lkey; }
    bool on_gpu() const { return on_gpu_; }

   private:
    VerbsPtr<ibv_mr> region_;
    uint64_t begin_;
    bool on_gpu_;
  };

  /// `name` is as "mlx5_0:1". Throws, with the PE, the device and the remedy.
  Port(std::string name, int my_pe, const Settings& settings);

  const std::string& name() const { return name_; }
  uint8_t number() const { return number_; }
  ibv_context* context() const { return context_.get(); }
  ibv_pd* domain() const { return domain_.get(); }
  const ibv_device_attr& device() const { return device_; }
  size_t most_transfer_bytes() const { return most_transfer_bytes_; }
  const PortAddress& address() const { return address_; }
  /// Such as "InfiniBand" or "RoCE v2 from 10.0.0.1, GID 3".
  const std::string& fabric() const { return fabric_; }

  /// As Nic::register_memory(). GPU memory goes by DMA-BUF, or else by nvidia-peermem.
  std::unique_ptr<Region> register_memory(Extent extent, bool on_gpu, Nic::Access access) const;

  /// Throws if the two ports are of kinds that cannot reach each other.
  ibv_ah_attr path_to(const PortAddress& peer) const;
  /// Takes a new RC queue pair, of this domain or a parent domain of it, to the state in which it
  /// sends and receives. The other end may be the queue pair itself.
  void connect(ibv_qp* queue_pair, uint32_t first_packet, const PortAddress& peer,
               QueuePairAddress other_end) const;

  /// Owns what a verbs call has made. If that is null, it fails as fail_to() does, by errno.
  template <class Object>
  VerbsPtr<Object> own(Object* made, int (*destroy)(Object*), std::string_view action) const {
    if (made == nullptr) fail_to(action, errno);
    return {made, destroy};
  }
  /// Throws "PE 3 cannot <action> on mlx5_0:1: <the error's text>; <the remedy>".
  [[noreturn]] void fail_to(std::string_view action, int error) const;
  [[noreturn]] void fail_to(std::string_view action, std::string_view why) const;
  /// Does that unless `error`, which a verbs call has returned, is 0.
  void check(int error, std::string_view action) const {
    if (error != 0) fail_to(action, error);
  }
  /// What a failed completion means, with the device and the remedy.
  std::string explain(ibv_wc_status status, uint32_t vendor_error) const;

 private:
  void open_device(const std::string& device);
  void read_address(const Settings& settings);
  void choose_gid(int table_size, const Settings& settings);

  std::string name_;
  int my_pe_;
  uint8_t number_ = 1;
  uint8_t service_level_;
  uint8_t traffic_class_;
  uint8_t gid_index_ = 0;
  VerbsPtr<ibv_context> context_{nullptr, nullptr};
  VerbsPtr<ibv_pd> domain_{nullptr, nullptr};
  ibv_device_attr device_{};
  size_t most_transfer_bytes_ = 0;
  PortAddress address_{};
  std::string fabric_;
};

}  // namespace oneside::network
