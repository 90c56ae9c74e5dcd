#pragma once

#include <unordered_map>

#include "transport/am/message_channel.hpp"
#include "transport/local_memory_ops.hpp"
#include "transport/registration_cache.hpp"

namespace oneside::network {

/// Pinned buffers that large transfers pass through, each of kMostRendezvousBytes.
class StagingPool {
 public:
  /// Empty with no `copier`.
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

/// This PE's memory as its proxy sees it: what peers may touch, and how bytes get between there and
/// the transport.
///
/// Registering GPU memory calls the CUDA driver, which may wait for a kernel that waits for the
/// proxy. So the proxy neither makes such a registration nor is the last to hold one.
class AmMemory {
 public:
  /// With a `copier` the symmetric memory is a GPU's; if it is `direct`, the transport may have it.
  AmMemory(MessageChannel& channel, GpuCopyQueue* copies, std::unique_ptr<GdrCopy> gdr,
           bool direct);

  Segments& segments() { return segments_; }
  const Segments& segments() const { return segments_; }

  struct Region {
    Extent extent;
    bool symmetric = false;  ///< Whether peers may touch it. If not, it is a local buffer.
    std::shared_ptr<void> registration = nullptr;
    std::shared_ptr<GdrCopy::Window> window = nullptr;
  };
  /// Registers `extent` with the NIC and GDRCopy, as far as they are in use and will have it. For
  /// any thread, at any time.
  Region prepare(Extent extent, bool symmetric) const;
  void add(Region region);
  /// Gives back the region that starts at `begin`. Transfers under way still hold its registration.
  Region remove(const void* begin);

  /// Where the bytes at `spot` are; nothing unless all of them are exposed.
  std::optional<Location> find(SegmentOffset offset, size_t bytes) const;
  /// For any thread, at any time.
  Location locate(const void* address) const;

  /// The bytes as the transport can move them to or from `pe`, or nothing if they must be staged.
  std::optional<MessageChannel::Buffer> for_channel(int pe, Location location, size_t bytes);

  LocalMemoryOps& memory_ops() { return memory_ops_; }
  // If the two shared buffers, PEs that all send could leave none to receive with.
  StagingPool& outgoing() { return outgoing_; }
  StagingPool& incoming() { return incoming_; }

 private:
  std::shared_ptr<void> registration_of(const char* address, size_t bytes);

  MessageChannel& channel_;
  GpuCopyQueue* copies_;
  std::unique_ptr<GdrCopy> gdr_;
  bool direct_;
  Segments segments_;
  Regions exposed_;
  Regions registrable_;
  StagingPool outgoing_;
  StagingPool incoming_;
  std::unordered_map<const void*, std::shared_ptr<void>> registered_;  ///< By region, if direct.
  RegistrationCache<void> registrations_;                              ///< Otherwise.
  LocalMemoryOps memory_ops_;
};

}  // namespace oneside::network
