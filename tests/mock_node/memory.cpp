// The mock's virtual memory and multicast. Each allocation and each object is a file.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>

#include "collectives/on_cpu.hpp"
#include "mock_node/mock_node.hpp"
#include "platform/cuda_memory.hpp"
#include "platform/mapping.hpp"
#include "platform/units.hpp"

namespace {

using mock::violated;
using oneside::Descriptor;
using oneside::Vector;

constexpr size_t kGranule = 2 << 20;
constexpr int kMostGpus = 16;
constexpr int kFabric = static_cast<int>(oneside::HandleType::fabric);

using Name = std::array<char, 64>;

struct Binding {
  std::atomic<size_t> bytes;  ///< 0 while it is free.
  size_t offset;
  Name memory;
};

/// The start of a file. An allocation's bytes follow, a granule in.
struct Header {
  size_t bytes;
  int owner;
  int handle_types;
  unsigned devices;  ///< Of a multicast object; otherwise 0.
  std::atomic<unsigned> joined;
  std::atomic<bool> has_joined[kMostGpus];
  Binding bindings[kMostGpus][32];
};

struct File {
  File(const Name& its_name, size_t new_bytes)
      : name(its_name),
        descriptor(::open(fmt::format("{}/{}", std::getenv("MOCK_DIRECTORY"), name.data()).c_str(),
                          O_RDWR | O_CLOEXEC | (new_bytes != 0 ? O_CREAT | O_EXCL : 0), 0600)) {
    if (!descriptor || (new_bytes != 0 && ::ftruncate(descriptor.get(), new_bytes) != 0))
      violated(fmt::format("there is no allocation '{}'", name.data()));
    mapping = oneside::Mapping(descriptor, ::lseek(descriptor.get(), 0, SEEK_END));
  }

  Header& header() const { return *reinterpret_cast<Header*>(mapping.data()); }
  void require_all_joined() const {
    if (header().joined != header().devices || !header().has_joined[mock::pe()])
      violated("this call would wait until every device has joined the multicast object");
  }

  Name name;
  Descriptor descriptor;
  oneside::Mapping mapping;
};

using Handle = std::shared_ptr<File>;

struct View {
  Handle file;
  bool is_accessible = false;
};

std::recursive_mutex mutex;
std::map<CUmemGenericAllocationHandle, Handle> handles;
std::map<CUdeviceptr, size_t> reservations;
std::map<CUdeviceptr, View> views;
int bindings = 0;
size_t operations = 0;
enum class Alias { unfenced, fenced, used } thread_local alias;

void require(bool condition, const char* rule) {
  if (!condition) violated(rule);
}

CUresult hand_out(CUmemGenericAllocationHandle* handle, Handle file) {
  static CUmemGenericAllocationHandle last = 0;
  handles[*handle = ++last] = std::move(file);
  return CUDA_SUCCESS;
}

File& file_of(CUmemGenericAllocationHandle handle) {
  require(handles.contains(handle), "a handle is not live");
  return *handles[handle];
}

CUresult create(CUmemGenericAllocationHandle* handle, size_t bytes, int types, unsigned devices) {
  if ((types & kFabric) != 0 && mock::fails("imex")) return CUDA_ERROR_NOT_PERMITTED;
  require(bytes != 0 && bytes % kGranule == 0, "a size is no multiple of the granule");
  static int made = 0;
  Name name{};
  fmt::format_to(name.data(), "{}-{}-{}", mock::pe(), ::getpid(), ++made);
  const auto file = std::make_shared<File>(name, kGranule + (devices == 0 ? bytes : 0));
  Header& header = file->header();
  header.bytes = bytes;
  header.owner = mock::pe();
  header.handle_types = types;
  header.devices = devices;
  return hand_out(handle, file);
}

std::map<CUdeviceptr, View>::iterator view_at(CUdeviceptr address) {
  auto view = views.upper_bound(address);
  require(view != views.begin() && address - (--view)->first < view->second.file->header().bytes,
          "an address is not mapped");
  return view;
}

/// Calls `act` with each member's copy of the vector at `address`.
template <class Act>
void for_each_copy(const char* address, Act act) {
  const std::lock_guard lock(mutex);
  static std::map<Name, File> memories;
  require(alias != Alias::unfenced, "no fence.proxy.alias comes before a multimem instruction");
  alias = Alias::used;
  ++operations;
  const auto& [start, view] = *view_at(oneside::address_of(address));
  const Header& object = view.file->header();
  const size_t offset = oneside::address_of(address) - start;
  require(object.devices != 0 && view.is_accessible && offset % sizeof(Vector) == 0,
          "a multimem instruction needs an aligned multicast address");
  for (int gpu = kMostGpus; gpu-- > 0;) {  // The switch has an order of its own.
    if (!object.has_joined[gpu]) continue;
    const Binding* const binding = std::ranges::find_if(
        object.bindings[gpu], [&](const Binding& it) { return offset - it.offset < it.bytes; });
    require(binding != std::end(object.bindings[gpu]), "a member has bound no memory there");
    const File& memory = memories.try_emplace(binding->memory, binding->memory, 0).first->second;
    act(*reinterpret_cast<Vector*>(memory.mapping.data() + kGranule + offset - binding->offset));
  }
}

}  // namespace

namespace mock {

void Multimem::alias_fence() { alias = Alias::fenced; }

void Multimem::store(char* to, Vector data) {
  for_each_copy(to, [&](Vector& copy) { copy = data; });
}

Vector Multimem::sum(const char* from) const {
  const oneside::Reducer add = oneside::cpu_reducer(
      {.kind = oneside::CollectiveKind::allreduce, .reduction = {element, oneside::Operator::sum}});
  Vector total{};
  for_each_copy(from, [&](const Vector& copy) { total = add(total, copy); });
  static const bool is_wrong = fails("sum");
  return is_wrong ? Vector{} : total;
}

void begin_kernel() { alias = Alias::unfenced; }
void end_kernel() {
  require(alias != Alias::used, "no fence.proxy.alias follows a multimem instruction");
}

size_t multimem_operations() { return operations; }

int objects() {
  const std::lock_guard lock(mutex);
  return static_cast<int>(std::ranges::count_if(
      views, [](const auto& view) { return view.second.file->header().devices != 0; }));
}

int resources() {
  const std::lock_guard lock(mutex);
  return static_cast<int>(handles.size() + reservations.size() + views.size()) + bindings;
}

}  // namespace mock

#define ENTER()                      \
  const std::lock_guard lock(mutex); \
  if (mock::fails(__func__)) return CUDA_ERROR_SYSTEM_NOT_READY

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  *bytes = kGranule;
  return CUDA_SUCCESS;
}

CUresult cuMulticastGetGranularity(size_t* bytes, const CUmulticastObjectProp*,
                                   CUmulticastGranularity_flags which) {
  *bytes = which == CU_MULTICAST_GRANULARITY_MINIMUM ? kGranule : 256 * kGranule;
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long) {
  ENTER();
  return create(handle, bytes, properties->requestedHandleTypes, 0);
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle* handle,
                           const CUmulticastObjectProp* properties) {
  ENTER();
  require(properties->numDevices >= 2, "a multicast object needs two devices");
  return create(handle, properties->size, static_cast<int>(properties->handleTypes),
                properties->numDevices);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  ENTER();
  require(handles.erase(handle) == 1, "a handle is released twice");
  return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
  ENTER();
  return hand_out(handle, view_at(oneside::address_of(address))->second.file);
}

CUresult cuMemExportToShareableHandle(void* shared, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long) {
  ENTER();
  const File& file = file_of(handle);
  require((file.header().handle_types & type) != 0, "memory was not made for that kind of handle");
  if (type == kFabric) {
    *static_cast<Name*>(shared) = file.name;
  } else {
    *static_cast<int*>(shared) = ::dup(file.descriptor.get());
  }
  return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* shared,
                                        CUmemAllocationHandleType type) {
  ENTER();
  Name name{};
  if (type == kFabric) {
    name = *static_cast<const Name*>(shared);
  } else {
    const std::string link = fmt::format("/proc/self/fd/{}", oneside::address_of(shared));
    std::filesystem::read_symlink(link).filename().string().copy(name.data(), name.size() - 1);
  }
  const auto file = std::make_shared<File>(name, 0);
  require(type != kFabric || mock::clique_of(file->header().owner) == mock::clique_of(mock::pe()),
          "a fabric handle is opened outside its clique");
  return hand_out(handle, file);
}

CUresult cuMemAddressReserve(CUdeviceptr* start, size_t bytes, size_t alignment, CUdeviceptr,
                             unsigned long long) {
  ENTER();
  alignment = std::max(alignment, kGranule);
  void* const room = ::mmap(nullptr, bytes + alignment, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (room == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  reservations[*start = oneside::round_up(oneside::address_of(room), alignment)] = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr start, size_t bytes) {
  ENTER();
  require(
      reservations[start] == bytes && views.lower_bound(start) == views.lower_bound(start + bytes),
      "addresses are freed in part, or while mapped");
  reservations.erase(start);
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr start, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long) {
  ENTER();
  const File& file = file_of(handle);
  auto range = reservations.upper_bound(start);
  require(range != reservations.begin() &&
              (--range, start + bytes <= range->first + range->second) && start % kGranule == 0 &&
              offset == 0 && bytes == file.header().bytes &&
              views.lower_bound(start) == views.lower_bound(start + bytes),
          "a mapping must be whole, aligned, and in free reserved addresses");
  if (file.header().devices != 0) file.require_all_joined();
  views[start] = {handles[handle]};
  return CUDA_SUCCESS;
}

/// A multicast address stays closed to ordinary loads and stores.
CUresult cuMemSetAccess(CUdeviceptr start, size_t bytes, const CUmemAccessDesc* access, size_t) {
  ENTER();
  View& view = view_at(start)->second;
  require(access->location.id == mock::device(), "access is given to another PE's device");
  view.is_accessible = true;
  if (view.file->header().devices != 0) return CUDA_SUCCESS;
  const void* const mapped = ::mmap(reinterpret_cast<void*>(start), bytes, PROT_READ | PROT_WRITE,
                                    MAP_SHARED | MAP_FIXED, view.file->descriptor.get(), kGranule);
  return mapped != MAP_FAILED ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemUnmap(CUdeviceptr start, size_t bytes) {
  ENTER();
  require(views.erase(start) == 1, "what is unmapped was not mapped");
  ::mprotect(reinterpret_cast<void*>(start), bytes, PROT_NONE);
  return CUDA_SUCCESS;
}

CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle handle, CUdevice device) {
  ENTER();
  Header& object = file_of(handle).header();
  require(device == mock::pe() && !object.has_joined[device].exchange(true) &&
              ++object.joined <= object.devices,
          "a device joins a multicast object that has it, or is full");
  return CUDA_SUCCESS;
}

CUresult cuMulticastBindMem(CUmemGenericAllocationHandle handle, size_t offset,
                            CUmemGenericAllocationHandle memory_handle, size_t memory_offset,
                            size_t bytes, unsigned long long) {
  ENTER();
  const File& memory = file_of(memory_handle);
  file_of(handle).require_all_joined();
  Header& object = file_of(handle).header();
  require(memory.header().owner == mock::pe() && memory.header().handle_types != 0,
          "only a device's own shareable memory can be bound");
  require((offset | bytes) % kGranule == 0 && memory_offset == 0 &&
              bytes <= memory.header().bytes && offset + bytes <= object.bytes,
          "a binding is out of bounds, or not aligned");
  auto& own = object.bindings[mock::pe()];
  for (const Binding& other : own) {
    require(
        other.bytes == 0 || offset + bytes <= other.offset || other.offset + other.bytes <= offset,
        "two bindings overlap");
  }
  Binding* const binding =
      std::ranges::find_if(own, [](const Binding& it) { return it.bytes == 0; });
  if (binding == std::end(own)) return CUDA_ERROR_OUT_OF_MEMORY;
  binding->offset = offset;
  binding->memory = memory.name;
  binding->bytes = bytes;
  ++bindings;
  return CUDA_SUCCESS;
}

CUresult cuMulticastUnbind(CUmemGenericAllocationHandle handle, CUdevice device, size_t offset,
                           size_t bytes) {
  ENTER();
  for (Binding& binding : file_of(handle).header().bindings[device]) {
    if (binding.offset != offset || binding.bytes != bytes) continue;
    binding.bytes = 0;
    --bindings;
    return CUDA_SUCCESS;
  }
  violated("what is unbound was not bound so");
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
