#include "doorbells.hpp"

#include <sys/mman.h>

namespace soft_nic {
namespace {

constexpr size_t kStaticPages = 64;
constexpr size_t kDynamicPages = 128;
constexpr size_t kDoorbellsInPage = 4;
constexpr size_t kCountedDoorbellsInPage =
    2;  ///< libmlx5 counts only these, and deals only in them.
constexpr size_t kFirstDoorbellOffset = 0x800;
constexpr size_t kDoorbellBytes = 512;

}  // namespace

void Doorbell::poll(Chaos& chaos) const {
  for (const int half : {0, 1}) {
    auto* const word = reinterpret_cast<uint64_t*>(address + half * kDoorbellBytes / 2);
    if (__atomic_load_n(word, __ATOMIC_RELAXED) == 0) continue;
    const uint64_t value = __atomic_exchange_n(word, 0, __ATOMIC_ACQ_REL);
    if (queues.size() == 1) queues[0]->ring(value, half);
    // A NIC may run all that the record shows. Of a shared register's queues, any may have rung.
    if (queues.size() == 1 && !chaos.one_in(2)) continue;
    for (SendQueue* queue : queues) queue->ring_all();
  }
}

Doorbells::Doorbells() : file_(::memfd_create("soft-nic doorbells", MFD_CLOEXEC)) {
  const size_t bytes = (kStaticPages + kDynamicPages) * ::getpagesize();
  if (::ftruncate(file_.get(), bytes) != 0) throw Refusal{errno};
  void* const pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (pages == MAP_FAILED) throw Refusal{errno};
  pages_.reset(static_cast<char*>(pages), [=](char* start) { ::munmap(start, bytes); });
}

void Doorbells::describe(mlx5_ib_alloc_ucontext_resp& response) {
  response.bf_reg_size = kDoorbellBytes;
  response.tot_bfregs = kStaticPages * kCountedDoorbellsInPage;
  response.num_dyn_bfregs = kDynamicPages * kCountedDoorbellsInPage;
}

void* Doorbells::map(size_t bytes, off_t offset) const {
  const size_t page_bytes = ::getpagesize();
  const size_t kind = offset / page_bytes >> 8;
  const size_t index = offset / page_bytes & 0xff;
  const bool dynamic = kind == MLX5_IB_MMAP_ALLOC_WC;
  const bool known = dynamic || kind == MLX5_IB_MMAP_REGULAR_PAGE || kind == MLX5_IB_MMAP_NC_PAGE;
  if (!known || bytes != page_bytes || index >= (dynamic ? kDynamicPages : kStaticPages)) {
    throw Refusal{EINVAL};
  }
  return ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(),
                (dynamic ? kStaticPages + index : index) * page_bytes);
}

unsigned Doorbells::least_used() {
  const auto users = [&](unsigned index) { return at(index, false).queues.size(); };
  unsigned best = 1;  // libmlx5 treats the first as having no BlueFlame.
  for (unsigned index = 2; index < kStaticPages * kDoorbellsInPage && users(best) != 0; ++index) {
    if (users(index) < users(best)) best = index;
  }
  return best;
}

Doorbell& Doorbells::at(unsigned index, bool dynamic) {
  const size_t in_page = dynamic ? kCountedDoorbellsInPage : kDoorbellsInPage;
  const size_t page = (dynamic ? kStaticPages : 0) + index / in_page;
  if (page >= kStaticPages + kDynamicPages) throw Refusal{EINVAL};
  char* const address = pages_.get() + page * ::getpagesize() + kFirstDoorbellOffset +
                        index % in_page * kDoorbellBytes;
  return used_.try_emplace(address, Doorbell{address, {}}).first->second;
}

void Doorbells::poll(Chaos& chaos) const {
  for (const auto& [address, doorbell] : used_) doorbell.poll(chaos);
}

void Doorbells::disconnect() {
  for (auto& [address, doorbell] : used_) doorbell.queues.clear();
}

}  // namespace soft_nic
