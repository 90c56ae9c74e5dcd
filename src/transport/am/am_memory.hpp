#pragma once

#include <unordered_map>

#include "transport/am/message_channel.hpp"
#include "transport/local_memory_ops.hpp"
#include "transport/registration_cache.hpp"

namespace oneside::network {

/// Pinned buffers that large transfers pass through, each of kMostRendezvousBytes.
class StagingPool {
 public:
  /// Empty with no `copies`.
  explicit StagingPool(GpuCopyQueue* copies);
  StagingPool(const StagingPool&) = delete;
  StagingPool& operator=(const StagingPool&) = delete;

  /// It comes back when the result goes. Null while all are out.
  std::shared_ptr<char> take();
  bool is_exhausted() const { return memory_ && free_.empty(); }
  Extent extent() const { return extent_; }

 private:
  std::shared_ptr<char> memory_;
  Extent extent_;
  std::vector<char*> free_;
};

/// How bytes get between this PE's memory and a MessageChannel.
///
/// Registering GPU memory calls the CUDA driver, which may wait for a kernel that waits for the
/// proxy. So the proxy neither makes such a registration nor is the last to hold one.
class AmMemory {
 public:
  /// `gdr` may be null. If `direct`, the channel may have GPU memory.
  AmMemory(MessageChannel& channel, const SymmetricMemory& symmetric, GdrCopy* gdr, bool direct);

  const SymmetricMemory& symmetric() const { return symmetric_; }
  bool is_direct() const { return direct_; }

  /// Memory that is registered with the NIC and GDRCopy, as far as they are in use and have it.
  struct Region final : Registration {
    Extent extent;
    std::shared_ptr<void> with_nic;
    std::shared_ptr<GdrCopy::Window> window;

    bool is_in_use() const override { return with_nic.use_count() > 1; }
  };
  // As Transport's.
  std::unique_ptr<Region> register_memory(Extent extent, bool symmetric) const;
  void attach(const Region& region);
  void detach(const Region& region);

  /// The bytes as the channel can move them to or from `pe`, or nothing if they must be staged.
  std::optional<MessageChannel::Buffer> for_channel(int pe, Location location, size_t bytes);

  LocalMemoryOps& memory_ops() { return memory_ops_; }
  // If the two shared buffers, PEs that all send could leave none to receive with.
  StagingPool& outgoing() { return outgoing_; }
  StagingPool& incoming() { return incoming_; }

 private:
  std::shared_ptr<void> registration_of(const char* address, size_t bytes);

  MessageChannel& channel_;
  const SymmetricMemory& symmetric_;
  GdrCopy* gdr_;
  bool direct_;
  Regions registrable_;
  StagingPool outgoing_;
  StagingPool incoming_;
  std::unordered_map<const void*, std::shared_ptr<void>> registered_;  ///< By region, if direct.
  RegistrationCache<void> registrations_;                              ///< Otherwise.
  LocalMemoryOps memory_ops_;
};

}  // namespace oneside::network
