#include "topology/hardware.hpp"

#include <algorithm>
#include <bit>

#if ONESIDE_WITH_CUDA
#include "platform/cuda_driver.hpp"
#endif

namespace oneside {

#if ONESIDE_WITH_CUDA
Hardware::Uuid Hardware::uuid_of(int device) {
  CUuuid uuid{};
  check_cuda(cuda().cuDeviceGetUuid(&uuid, device), "identify a GPU");
  return std::bit_cast<Uuid>(uuid);
}

namespace {

std::optional<CUdevice> device_with(const Hardware::Uuid& uuid) {
  int count = 0;
  check_cuda(cuda().cuDeviceGetCount(&count), "count the GPUs");
  for (CUdevice device = 0; device < count; ++device) {
    if (Hardware::uuid_of(device) == uuid) return device;
  }
  return std::nullopt;
}

PeerFacts between_gpus(const Hardware::Uuid& from, const Hardware::Uuid& to) {
  const std::optional<CUdevice> source = device_with(from);
  const std::optional<CUdevice> target = device_with(to);
  // The driver tells nothing of a GPU that is hidden from this process. Its memory can still be
  // imported over NVLink, and where it cannot, that fails with the remedy.
  if (!source || !target) return {true, false};
  const auto has = [&](CUdevice_P2PAttribute which) {
    int value = 0;
    cuda().cuDeviceGetP2PAttribute(&value, which, *source, *target);
    return value != 0;
  };
  return {has(CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED),
          has(CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED)};
}

}  // namespace
#else
Hardware::Uuid Hardware::uuid_of(int) { return {}; }

static PeerFacts between_gpus(const Hardware::Uuid&, const Hardware::Uuid&) { return {}; }
#endif

PeerFacts Hardware::between(const Peer& from, const Peer& to) const {
  PeerFacts facts{true, true};
  if (from.gpu && to.gpu && *from.gpu != *to.gpu) facts = between_gpus(*from.gpu, *to.gpu);
  if (from.gpu && assumed_.no_peer_atomics) facts.atomics = false;
  const std::pair<int, int> pair = std::minmax(from.pe, to.pe);
  if (from.pe != to.pe &&
      (assumed_.no_peer_access || std::ranges::count(assumed_.apart, pair) != 0)) {
    facts = {false, false};
  }
  return facts;
}

}  // namespace oneside
