#include "transport/shm/inboxes.hpp"

#include <sys/eventfd.h>

#include <bit>

#include "transport/wake_up.hpp"

namespace oneside::network {

Inboxes::Inboxes(const Descriptor& file, std::span<const int> pes, std::vector<Descriptor> bells,
                 int my_pe)
    : memory_(file, file_bytes(pes.size())),
      pes_(pes.begin(), pes.end()),
      bells_(std::move(bells)),
      my_pe_(my_pe) {}

bool Inboxes::reaches(int pe) const {
  const size_t rank = rank_of(pe);
  return rank < pes_.size() && pes_[rank] == pe && bells_[rank];
}

bool Inboxes::try_post(int pe, const Label& label, std::span<const char> bytes) {
  Inbox& inbox = inbox_of(pe);
  // The lowest free slot, so that light traffic stays in a few pages.
  uint64_t claimed = inbox.claimed.load(std::memory_order_relaxed);
  uint64_t bit = 0;
  do {
    bit = ~claimed & (claimed + 1);
    if (bit == 0) return false;
  } while (!inbox.claimed.compare_exchange_weak(claimed, claimed | bit));
  Slot& slot = inbox.slots[std::countr_zero(bit)];
  slot.label = label;
  slot.size = bytes.size();
  std::copy_n(bytes.data(), bytes.size(), slot.bytes);
  inbox.filled |= bit;
  wake(pe);
  return true;
}

bool Inboxes::take_all(const std::function<void(const Label&, std::span<const char>)>& take) {
  Inbox& inbox = inbox_of(my_pe_);
  if (inbox.filled.load(std::memory_order_relaxed) == 0) return false;
  for (uint64_t filled = inbox.filled.exchange(0); filled != 0; filled &= filled - 1) {
    const int index = std::countr_zero(filled);
    const Slot& slot = inbox.slots[index];
    take(slot.label, {slot.bytes, std::min<size_t>(slot.size, kMostPacketBytes)});
    inbox.claimed &= ~(uint64_t{1} << index);
  }
  return true;
}

// A sender sets `filled` and then reads `asleep`, and the owner does the reverse, so one of them
// sees the other.

int Inboxes::prepare_to_sleep() {
  const int bell = bells_[rank_of(my_pe_)].get();
  eventfd_t rings = 0;
  ::eventfd_read(bell, &rings);
  Inbox& inbox = inbox_of(my_pe_);
  inbox.asleep = true;
  return inbox.filled != 0 ? kBusy : bell;
}

void Inboxes::wake(int pe) {
  std::atomic<bool>& asleep = inbox_of(pe).asleep;
  if (asleep && asleep.exchange(false)) ::eventfd_write(bells_[rank_of(pe)].get(), 1);
}

}  // namespace oneside::network
