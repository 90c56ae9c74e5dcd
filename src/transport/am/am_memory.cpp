#include "transport/am/am_memory.hpp"

#include "transport/am/wire.hpp"

namespace oneside::network {
namespace {

constexpr size_t kStagingBuffers = 8;
constexpr size_t kPoolBytes = kStagingBuffers * kMostRendezvousBytes;
constexpr size_t kRegisteredBlockBytes = 64 * MiB;
constexpr size_t kMostRegisteredBytes = 64 * GiB;

}  // namespace

AmMemory::AmMemory(MessageChannel& channel, const SymmetricMemory& symmetric, GdrCopy* gdr,
                   bool direct)
    : channel_(channel),
      symmetric_(symmetric),
      gdr_(gdr),
      direct_(direct),
      staging_(symmetric.copies() != nullptr ? symmetric.copies()->allocate_pinned(2 * kPoolBytes)
                                             : nullptr),
      outgoing_(staging_.get(), staging_ ? kStagingBuffers : 0, kMostRendezvousBytes),
      incoming_(staging_ ? staging_.get() + kPoolBytes : nullptr, staging_ ? kStagingBuffers : 0,
                kMostRendezvousBytes),
      registrations_(kMostRegisteredBytes),
      memory_ops_(symmetric, gdr) {
  if (staging_) attach(*register_memory(staging(), false));
}

Extent AmMemory::staging() const { return {staging_.get(), staging_ ? 2 * kPoolBytes : 0}; }

std::unique_ptr<AmMemory::Region> AmMemory::register_memory(Extent extent, bool symmetric) const {
  auto region = std::make_unique<Region>();
  region->extent = extent;
  // The NIC first, since the two share the GPU's window on the bus.
  if (direct_) {
    region->with_nic =
        channel_.register_memory(extent, symmetric || symmetric_.locate(extent.begin).on_gpu);
  }
  if (gdr_ != nullptr && symmetric) region->window = gdr_->map(extent);
  return region;
}

void AmMemory::attach(const Region& region) {
  registrable_.add(region.extent);
  if (region.with_nic) registered_.emplace(region.extent.begin, region.with_nic);
  if (region.window) gdr_->add(region.window);
}

void AmMemory::detach(const Region& region) {
  registrable_.remove(region.extent.begin);
  registrations_.forget(region.extent);
  registered_.erase(region.extent.begin);
  if (region.window) gdr_->remove(region.extent.begin);
}

std::shared_ptr<void> AmMemory::registration_of(const char* address, size_t bytes) {
  // Only memory whose end this PE will hear of can stay registered.
  if (direct_) {
    const std::optional<Extent> region = registrable_.around(address, bytes);
    const auto found = region ? registered_.find(region->begin) : registered_.end();
    return found != registered_.end() ? found->second : nullptr;
  }
  // This is host memory, and to register a host heap whole would fill it.
  const std::optional<Extent> around =
      registrable_.block_around(address, bytes, kRegisteredBlockBytes);
  if (!around) return nullptr;
  return registrations_.find(*around,
                             [&](Extent block) { return channel_.register_memory(block, false); });
}

std::optional<MessageChannel::Buffer> AmMemory::for_channel(int pe, Location location,
                                                            size_t bytes) {
  if (location.on_gpu && !direct_) return std::nullopt;
  MessageChannel::Buffer buffer{
      {location.address, bytes}, location.on_gpu, registration_of(location.address, bytes)};
  if (location.on_gpu && !(buffer.registration && channel_.moves_in_place(pe, buffer))) {
    return std::nullopt;
  }
  return buffer;
}

}  // namespace oneside::network
