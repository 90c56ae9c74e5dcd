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

AmMemory::AmMemory(MessageChannel& channel, GpuCopyQueue* copies, std::unique_ptr<GdrCopy> gdr,
                   bool direct)
    : channel_(channel),
      copies_(copies),
      gdr_(std::move(gdr)),
      direct_(direct),
      outgoing_(copies),
      incoming_(copies),
      registrations_(kMostRegisteredBytes),
      memory_ops_(copies, gdr_.get()) {
  if (copies == nullptr) return;
  add(prepare(outgoing_.extent(), false));
  add(prepare(incoming_.extent(), false));
}

AmMemory::Region AmMemory::prepare(Extent extent, bool symmetric) const {
  Region region{extent, symmetric};
  // The NIC first, since the two share the GPU's window on the bus.
  if (direct_)
    region.registration =
        channel_.register_memory(extent, symmetric || locate(extent.begin).on_gpu);
  if (gdr_ && symmetric) region.window = gdr_->map(extent);
  return region;
}

void AmMemory::add(Region region) {
  if (region.symmetric) exposed_.add(region.extent);
  registrable_.add(region.extent);
  if (region.registration) registered_.emplace(region.extent.begin, std::move(region.registration));
  if (region.window) gdr_->add(std::move(region.window));
}

AmMemory::Region AmMemory::remove(const void* begin) {
  Region region{registrable_.remove(begin), exposed_.remove(begin).bytes != 0};
  registrations_.forget(region.extent);
  if (auto node = registered_.extract(begin)) region.registration = std::move(node.mapped());
  if (gdr_) region.window = gdr_->remove(begin);
  return region;
}

std::optional<Location> AmMemory::find(SegmentOffset offset, size_t bytes) const {
  char* const address = segments_.address_at(offset);
  if (!exposed_.cover(address, bytes)) return std::nullopt;
  return Location{address, copies_ != nullptr};
}

Location AmMemory::locate(const void* address) const {
  Location location = Location::on_host(address);
  location.on_gpu = copies_ != nullptr && address != nullptr &&
                    (segments_.offset_of(address) || copies_->is_on_gpu(address));
  return location;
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
