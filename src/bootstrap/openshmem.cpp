#include <cstring>
#include <vector>

#include "bootstrap/loaded_api.hpp"
#include "bootstrap/offer.hpp"
#include "platform/error.hpp"

namespace oneside {

Ticket ticket_from_openshmem(const Settings& settings) {
  const std::optional<LoadedApi> shmem = LoadedApi::defining("shmem_my_pe");
  if (!shmem)
    fail(Errc::unsupported, "the program has loaded no OpenSHMEM library; link it to one");
  const int pe = shmem->call<int>("shmem_my_pe");
  const int n_pes = shmem->call<int>("shmem_n_pes");
  if (pe < 0 || n_pes < 1)
    fail(Errc::invalid_argument, "OpenSHMEM is not running; call shmem_init");

  void* const symmetric = shmem->call<void*>("shmem_malloc", sizeof(Offer));
  if (symmetric == nullptr) {
    fail(Errc::no_memory, "OpenSHMEM's heap is full; raise SHMEM_SYMMETRIC_SIZE");
  }
  const Offer mine = Offer::make();
  std::memcpy(symmetric, &mine, sizeof mine);
  shmem->call<void>("shmem_barrier_all");
  std::vector<Offer> offers(n_pes);
  for (int peer = 0; peer < n_pes; ++peer) {
    shmem->call<void, void*, const void*>("shmem_getmem", &offers[peer], symmetric, sizeof(Offer),
                                          peer);
  }
  shmem->call<void>("shmem_barrier_all");
  shmem->call<void>("shmem_free", symmetric);
  return {pe, n_pes, accept_first(offers), settings.node_size, "an OpenSHMEM job"};
}

}  // namespace oneside
