#include "transport/local_memory_ops.hpp"

#include <utility>

#include "oneside/primitives/transfer.hpp"
#include "platform/units.hpp"

namespace oneside::network {
namespace {

constexpr size_t kScratchBytes = 2 * MiB;
/// The CPU fills or empties one piece while the GPU copies another.
constexpr size_t kPieceBytes = 256 * KiB;

}  // namespace

LocalMemoryOps::LocalMemoryOps(GpuCopyQueue* copies, GdrCopy* gdr)
    : copies_(copies),
      gdr_(gdr),
      scratch_(copies != nullptr ? copies->allocate_pinned(kScratchBytes) : nullptr) {}

void LocalMemoryOps::copy(Location to, Location from, size_t bytes) {
  if (bytes == 0) return;
  if (!to.on_gpu && !from.on_gpu) return copy_bytes(to.address, from.address, bytes);
  write_back();
  for (size_t at = 0; at < bytes; at += kPieceBytes) {
    const size_t now = lesser(kPieceBytes, bytes - at);
    if (!to.on_gpu) {
      read(to.address + at, from.address + at, now);
    } else if (!from.on_gpu) {
      write(to.address + at, from.address + at, now);
    } else {
      // The driver would copy within a GPU by a kernel, for which there may be no room.
      char* const scratch = take_scratch(now);
      enqueue(scratch, from.address + at, now, false);
      copies_->finish();
      enqueue(to.address + at, scratch, now, true);
    }
  }
}

void LocalMemoryOps::copy_pinned(Location to, Location from, size_t bytes) {
  write_back();
  enqueue(to.address, from.address, bytes, to.on_gpu);
}

void LocalMemoryOps::fence() {
  write_back();
  flush_gdr();
  release_fence();
}

void LocalMemoryOps::follow_nic_writes() {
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

uint64_t LocalMemoryOps::apply(const Atomic& atomic, Location word) {
  if (!word.on_gpu) {
    release_fence();
    return oneside::apply(atomic, word.address);
  }
  if (atomic.op == AtomicOp::set) {
    fence();
    copy(word, Location::on_host(&atomic.operand), atomic.width);
    return 0;
  }
  if (!word_ || word_->address != word.address || word_->width != atomic.width) {
    uint64_t value = 0;
    copy(Location::on_host(&value), word, atomic.width);
    drain();
    word_ = {word.address, atomic.width, value, false};
  }
  const uint64_t before = oneside::apply(atomic, &word_->value);
  word_->changed = word_->changed || word_->value != before;
  return before;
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
  write_back();
  drain();
  flush_gdr();
  held_.clear();
}

}  // namespace oneside::network
