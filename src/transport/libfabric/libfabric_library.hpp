#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <memory>
#include <string>

namespace oneside::network {

/// libfabric's own functions. All others are inline, and go through an object's table.
struct LibfabricLibrary {
  decltype(&::fi_getinfo) getinfo;
  decltype(&::fi_freeinfo) freeinfo;
  decltype(&::fi_dupinfo) dupinfo;
  decltype(&::fi_fabric) fabric;
  decltype(&::fi_strerror) strerror;
  uint32_t version;
  /// What is asked of it, which may be later than the headers.
  uint32_t api_version;
};

/// The first call loads it, from `path` unless that is empty. Throws Errc::unsupported, with the
/// remedy, if it cannot.
const LibfabricLibrary& libfabric(const std::string& path = {});

struct CloseFid {
  template <class Object>
  void operator()(Object* object) const {
    fi_close(&object->fid);
  }
  void operator()(fi_info* list) const { libfabric().freeinfo(list); }
};
template <class Object>
using FabricPtr = std::unique_ptr<Object, CloseFid>;

/// One of libfabric's structures, with room for the members that a later release reads or writes.
template <class Structure>
struct Extended {
  Structure known{};
  uint64_t later[8]{};
};

// What is newer than the oldest headers that this builds with. Their values are libfabric's ABI.

inline constexpr int kOptionCudaApiPermitted = 10;
inline constexpr int kOptionSharedMemoryPermitted = 11;
inline constexpr int kOptionEfaWritesInOrder = -(0xefa << 16) + 6;
inline constexpr uint32_t kFirstApiWithDmaBuf = FI_VERSION(1, 20);
inline constexpr uint64_t kRegisterDmaBuf = uint64_t{1} << 40;

struct FabricDmaBuf {
  int file;
  uint64_t offset;
  size_t bytes;
  void* base;
};

}  // namespace oneside::network
