#include "network/local_memory.hpp"

#include "network/wire.hpp"

namespace oneside::network {
namespace {

constexpr size_t kStagingBuffers = 8;
constexpr size_t kRegisteredBlockBytes = 64 * MiB;
constexpr size_t kMostRegisteredBytes = 64 * GiB;

}  // namespace

StagingPool::StagingPool(Copier* copier) {
  if (copier == nullptr) return;
  memory_ = copier->allocate_pinned(kStagingBuffers * kMostOfferedBytes);
  extent_ = {memory_.get(), kStagingBuffers * kMostOfferedBytes};
  for (size_t i = 0; i < kStagingBuffers; ++i)
    free_.push_back(extent_.begin + i * kMostOfferedBytes);
}

std::shared_ptr<char> StagingPool::take() {
  if (free_.empty()) return nullptr;
  char* const buffer = free_.back();
  free_.pop_back();
  return {buffer, [this](char* returned) { free_.push_back(returned); }};
}

LocalMemory::LocalMemory(Transport& transport, Copier* copier, std::unique_ptr<GdrCopy> gdr,
                         bool direct)
    : transport_(transport),
      copier_(copier),
      gdr_(std::move(gdr)),
      direct_(direct),
      outgoing_(copier),
      incoming_(copier),
      registrations_(kMostRegisteredBytes),
      mover_(copier, gdr_.get()) {
  if (copier == nullptr) return;
  add(prepare(outgoing_.extent(), false));
  add(prepare(incoming_.extent(), false));
}

LocalMemory::Region LocalMemory::prepare(Extent extent, bool symmetric) const {
  Region region{extent, symmetric};
  // The NIC first, since the two share the GPU's window on the bus.
  if (direct_)
    region.registration = transport_.enrol(extent, symmetric || locate(extent.begin).on_gpu);
  if (gdr_ && symmetric) region.window = gdr_->map(extent);
  return region;
}

void LocalMemory::add(Region region) {
  if (region.symmetric) exposed_.add(region.extent);
  registrable_.add(region.extent);
  if (region.registration) registered_.emplace(region.extent.begin, std::move(region.registration));
  if (region.window) gdr_->add(std::move(region.window));
}

LocalMemory::Region LocalMemory::remove(const void* begin) {
  Region region{registrable_.remove(begin), exposed_.remove(begin).bytes != 0};
  registrations_.forget(region.extent);
  if (auto node = registered_.extract(begin)) region.registration = std::move(node.mapped());
  if (gdr_) region.window = gdr_->remove(begin);
  return region;
}

std::optional<Location> LocalMemory::find(Spot spot, size_t bytes) const {
  char* const address = segments_.address_at(spot);
  if (!exposed_.cover(address, bytes)) return std::nullopt;
  return Location{address, copier_ != nullptr};
}

Location LocalMemory::locate(const void* address) const {
  Location location = Location::on_host(address);
  location.on_gpu = copier_ != nullptr && address != nullptr &&
                    (segments_.spot_of(address) || copier_->is_on_gpu(address));
  return location;
}

std::shared_ptr<void> LocalMemory::registration_of(const char* address, size_t bytes) {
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
  return registrations_.find(*around, [&](Extent block) { return transport_.enrol(block, false); });
}

std::optional<Transport::Buffer> LocalMemory::for_transport(int pe, Location location,
                                                            size_t bytes) {
  if (location.on_gpu && !direct_) return std::nullopt;
  Transport::Buffer buffer{
      {location.address, bytes}, location.on_gpu, registration_of(location.address, bytes)};
  if (location.on_gpu && !(buffer.registration && transport_.moves_in_place(pe, buffer))) {
    return std::nullopt;
  }
  return buffer;
}

}  // namespace oneside::network
