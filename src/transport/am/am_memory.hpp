#pragma once

#include <unordered_map>

#include "platform/buffer_pool.hpp"
#include "transport/am/message_channel.hpp"
#include "transport/local_memory_ops.hpp"
#include "transport/registration_cache.hpp"

namespace oneside::network {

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
  /// Where the next two have their buffers; empty for host memory.
  Extent staging() const;
  // Pinned buffers of kMostRendezvousBytes, through which GPU memory is staged. If the two shared
  // them, PEs that all send could leave none to receive with.
  BufferPool& outgoing() { return outgoing_; }
  BufferPool& incoming() { return incoming_; }

 private:
  std::shared_ptr<void> registration_of(const char* address, size_t bytes);

  MessageChannel& channel_;
  const SymmetricMemory& symmetric_;
  GdrCopy* gdr_;
  bool direct_;
  Regions registrable_;
  std::shared_ptr<char> staging_;  ///< Null for host memory.
  BufferPool outgoing_;
  BufferPool incoming_;
  std::unordered_map<const void*, std::shared_ptr<void>> registered_;  ///< By region, if direct.
  RegistrationCache<void> registrations_;                              ///< Otherwise.
  LocalMemoryOps memory_ops_;
};

}  // namespace oneside::network
