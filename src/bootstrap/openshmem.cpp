#include "bootstrap/root_address.hpp"
#include "platform/dynamic_library.hpp"
#include "platform/error.hpp"

namespace oneside {

BootstrapInfo bootstrap_info_from_openshmem(const Settings& settings) {
  const std::optional<DynamicLibrary> shmem = DynamicLibrary::defining("shmem_my_pe");
  if (!shmem)
    fail(Errc::unsupported, "the program has loaded no OpenSHMEM library; link it to one");
  const int pe = shmem->call<int>("shmem_my_pe");
  const int n_pes = shmem->call<int>("shmem_n_pes");
  if (pe < 0 || n_pes < 1)
    fail(Errc::invalid_argument, "OpenSHMEM is not running; call shmem_init");

  struct Record {
    RootAddress root;
    uint64_t spans;
  };
  auto* const record = static_cast<Record*>(shmem->call<void*>("shmem_malloc", sizeof(Record)));
  if (record == nullptr) {
    fail(Errc::no_memory, "OpenSHMEM's heap is full; raise SHMEM_SYMMETRIC_SIZE");
  }
  const auto copy = [&](const char* call, void* to, const void* from, size_t bytes) {
    shmem->call<void>(call, to, from, bytes, 0);
  };
  // Only PE 0's record is used. Each PE that is not on its node marks it.
  *record = {RootAddress::make(settings), 0};
  shmem->call<void>("shmem_barrier_all");
  Record first{};
  copy("shmem_getmem", &first.root, &record->root, sizeof first.root);
  if (const uint64_t yes = 1; first.root.node != Node::here().id) {
    copy("shmem_putmem", &record->spans, &yes, sizeof yes);
  }
  shmem->call<void>("shmem_barrier_all");
  copy("shmem_getmem", &first.spans, &record->spans, sizeof first.spans);
  shmem->call<void>("shmem_barrier_all");
  shmem->call<void, void*>("shmem_free", record);
  return first.root.to_info(pe, n_pes, first.spans != 0, "an OpenSHMEM job", settings);
}

}  // namespace oneside
