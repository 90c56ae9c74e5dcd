#include "transport/local_memory_ops.hpp"

#include <algorithm>
#include <utility>

#include "oneside/primitives/transfer.hpp"
#include "platform/units.hpp"

namespace oneside::network {
namespace {

constexpr size_t kScratchBytes = 2 * MiB;
/// The CPU fills or empties one piece while the GPU copies another.
constexpr size_t kPieceBytes = 256 * KiB;
/// From here on, a kernel makes plain writes sooner than the copy engine.
constexpr size_t kManyUpdates = 8;

}  // namespace

LocalMemoryOps::LocalMemoryOps(const SymmetricMemory& memory, GdrCopy* gdr)
    : copies_(memory.copies()),
      batch_(memory.updates()),
      gdr_(gdr),
      scratch_(copies_ != nullptr ? copies_->allocate_pinned(kScratchBytes) : nullptr) {}

void LocalMemoryOps::copy(Location to, Location from, size_t bytes) {
  if (bytes == 0) return;
  if (!to.on_gpu && !from.on_gpu) return copy_bytes(to.address, from.address, bytes);
  if (to.on_gpu && bytes <= UpdateBatch::kMostPutBytes) {
    if (!batch_->has_room(bytes)) apply_batch();
    return batch_->put(to.address, from.address, bytes);
  }
  apply_batch();
  for (size_t at = 0; at < bytes; at += kPieceBytes) {
    const size_t now = lesser(kPieceBytes, bytes - at);
    to.on_gpu ? write(to.address + at, from.address + at, now)
              : read(to.address + at, from.address + at, now);
  }
}

void LocalMemoryOps::copy_pinned(Location to, Location from, size_t bytes) {
  apply_batch();
  enqueue(to.address, from.address, bytes, to.on_gpu);
}

void LocalMemoryOps::fence() {
  if (batch_ != nullptr) batch_->fence();
  release_fence();
}

void LocalMemoryOps::follow_nic_writes() {
  apply_batch();
  copies_->flush_nic_writes();
  // That does nothing where the GPU claims to keep order, which it does only among writes that take
  // one path, and the CPU's may not be the NIC's. Work that is submitted later is always in order.
  behind_nic_ = true;
}

void LocalMemoryOps::flush_gdr() {
  if (gdr_ != nullptr && gdr_->flush()) copies_->flush_nic_writes();
}

void LocalMemoryOps::write(char* to, const char* from, size_t bytes) {
  if (may_use_gdr() && gdr_->write(to, from, bytes)) return;
  char* const scratch = take_scratch(bytes);
  memcpy(scratch, from, bytes);
  enqueue(to, scratch, bytes, true);
}

void LocalMemoryOps::read(char* to, const char* from, size_t bytes) {
  flush_gdr();
  if (may_use_gdr() && gdr_->read(to, from, bytes)) return;
  char* const scratch = take_scratch(bytes);
  enqueue(scratch, from, bytes, false);
  reads_.push_back({to, scratch, bytes});
}

void LocalMemoryOps::enqueue(char* to, const char* from, size_t bytes, bool to_gpu) {
  flush_gdr();
  to_gpu ? copies_->copy_to_gpu(to, from, bytes) : copies_->copy_from_gpu(to, from, bytes);
  copying_ = true;
  behind_nic_ = false;
}

char* LocalMemoryOps::take_scratch(size_t bytes) {
  if (scratch_used_ + bytes > kScratchBytes) drain();
  return scratch_.get() + std::exchange(scratch_used_, scratch_used_ + round_up(bytes, 64));
}

void LocalMemoryOps::apply(const Atomic& atomic, Location word, uint64_t* result) {
  if (word.on_gpu) {
    if (!batch_->has_room(0)) apply_batch();
    return batch_->atomic(atomic, word.address, result);
  }
  release_fence();
  const uint64_t before = oneside::apply(atomic, word.address);
  if (result != nullptr) *result = before;
}

void LocalMemoryOps::apply_batch() {
  if (batch_ == nullptr || batch_->updates().empty()) return;
  if (!apply_batch_on_gpu()) {
    if (batch_->has_read_modify_writes()) {
      set_gates(1);
      await_empty_gates();
    }
    for (Update& update : batch_->updates()) apply_on_cpu(update);
    write_back();
    if (batch_->has_read_modify_writes()) set_gates(0);
  }
  batch_->finish();
}

bool LocalMemoryOps::apply_batch_on_gpu() {
  // The driver writes one or two bytes by a kernel, which from the proxy's context waits long.
  if (!batch_->has_read_modify_writes() && batch_->updates().size() < kManyUpdates &&
      (gdr_ != nullptr || !batch_->has_narrow_writes())) {
    return false;
  }
  char ignored = 0;
  if (behind_nic_) read(&ignored, batch_->updates().front().to, 1);
  drain();
  flush_gdr();
  return batch_->apply_on_gpu();
}

void LocalMemoryOps::apply_on_cpu(Update& update) {
  if (update.op == AtomicOp::set) {
    write_back();
    if (update.fenced || !update.is_put) flush_gdr();
    const uint64_t place = update.is_word() ? address_of(&update.operand) : update.operand;
    update.expected = 0;
    return write(update.to, reinterpret_cast<const char*>(place), update.bytes);
  }
  if (!word_ || word_->address != update.to || word_->width != update.bytes) {
    write_back();
    uint64_t value = 0;
    read(reinterpret_cast<char*>(&value), update.to, update.bytes);
    drain();
    word_ = {update.to, static_cast<uint8_t>(update.bytes), value, false};
  }
  update.expected = oneside::apply(update.atomic(), &word_->value);
  word_->changed = word_->changed || word_->value != update.expected;
}

void LocalMemoryOps::set_gates(uint32_t closed) {
  // The gates are on other GPUs too, where CUDA does not keep a queue's copies in order.
  drain();
  flush_gdr();
  for (AtomicGate* const gate : batch_->gates()) {
    write(reinterpret_cast<char*>(&gate->closed), reinterpret_cast<const char*>(&closed),
          sizeof closed);
  }
}

void LocalMemoryOps::await_empty_gates() {
  struct Seen {
    uint32_t inside;
    uint32_t closed;
  };
  std::vector<Seen> seen(batch_->gates().size());
  const auto is_empty = [](Seen gate) { return gate.closed != 0 && gate.inside == 0; };
  // A thread that comes to a closed gate counts for a moment, so each need be found empty only
  // once.
  while (!std::ranges::all_of(seen, is_empty)) {
    for (size_t i = 0; i < seen.size(); ++i) {
      if (is_empty(seen[i])) continue;
      read(reinterpret_cast<char*>(&seen[i]), reinterpret_cast<char*>(batch_->gates()[i]),
           sizeof(Seen));
    }
    drain();
  }
}

void LocalMemoryOps::write_back() {
  const std::optional<Word> word = std::exchange(word_, std::nullopt);
  if (word && word->changed) {
    write(word->address, reinterpret_cast<const char*>(&word->value), word->width);
  }
}

void LocalMemoryOps::drain() {
  if (!std::exchange(copying_, false)) return;
  copies_->finish();
  for (const Read& done : reads_) copy_bytes(done.to, done.from, done.bytes);
  reads_.clear();
  scratch_used_ = 0;
}

void LocalMemoryOps::hold(std::shared_ptr<void> thing) {
  if (copies_ != nullptr && thing) held_.push_back(std::move(thing));
}

void LocalMemoryOps::finish() {
  apply_batch();
  drain();
  flush_gdr();
  held_.clear();
}

}  // namespace oneside::network
