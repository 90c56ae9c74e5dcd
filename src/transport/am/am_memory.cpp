#include "transport/am/am_memory.hpp"

#include "transport/am/wire.hpp"

namespace oneside::network {
namespace {

constexpr size_t kStagingBuffers = 8;
constexpr size_t kRegisteredBlockBytes = 64 * MiB;
constexpr size_t kMostRegisteredBytes = 64 * GiB;

}  // namespace

StagingPool::StagingPool(GpuCopyQueue* copies) {
  if (copies == nullptr) return;
  memory_ = copies->allocate_pinned(kStagingBuffers * kMostRendezvousBytes);
  extent_ = {memory_.get(), kStagingBuffers * kMostRendezvousBytes};
  for (size_t i = 0; i < kStagingBuffers; ++i)
    free_.push_back(extent_.begin + i * kMostRendezvousBytes);
}

std::shared_ptr<char> StagingPool::take() {
  if (free_.empty()) return nullptr;
  char* const buffer = free_.back();
  free_.pop_back();
  return {buffer, [this](char* returned) { free_.push_back(returned); }};
}

AmMemory::AmMemory(MessageChannel& channel, const SymmetricMemory& symmetric, GdrCopy* gdr,
                   bool direct)
    : channel_(channel),
      symmetric_(symmetric),
      gdr_(gdr),
      direct_(direct),
      outgoing_(symmetric.copies()),
      incoming_(symmetric.copies()),
      registrations_(kMostRegisteredBytes),
      memory_ops_(symmetric.copies(), gdr) {
  if (symmetric.copies() == nullptr) return;
  attach(*register_memory(outgoing_.extent(), false));
  attach(*register_memory(incoming_.extent(), false));
}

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
