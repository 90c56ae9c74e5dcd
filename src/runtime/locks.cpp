#include "runtime/locks.hpp"

#include "platform/error.hpp"

// A lock is PE 0's copy of the word: the next ticket in its upper half, and the ticket that holds
// the lock in its lower. A free lock is zero again.

namespace oneside {
namespace {

constexpr uint64_t kOneTicket = uint64_t{1} << 32;

uint32_t next_ticket(uint64_t lock) { return lock >> 32; }
uint32_t holder(uint64_t lock) { return static_cast<uint32_t>(lock); }

uint64_t change(Job& job, const char* call, long* lock, AtomicOp op, uint64_t operand = 0,
                uint64_t expected = 0) {
  return job.engine().atomic({call}, {op, sizeof *lock, operand, expected},
                             job.remote_word(lock, sizeof *lock, 0));
}

}  // namespace

void set_lock(Job& job, const char* call, long* lock) {
  const uint64_t before = change(job, call, lock, AtomicOp::add, kOneTicket);
  const uint32_t mine = next_ticket(before);
  const WaitSet turn{lock, 1, sizeof mine, false, Compare::equal, mine, nullptr, nullptr, call};
  for (uint32_t serving = holder(before); serving != mine;) {
    // Each hand-over starts a new wait, so a queue that moves neither sleeps nor counts as hung.
    Backoff backoff;
    const uint32_t last = serving;
    while ((serving = holder(change(job, call, lock, AtomicOp::fetch))) == last) {
      backoff.again(turn.awaited(WaitKind::word, 0), serving);
    }
  }
}

int test_lock(Job& job, const char* call, long* lock) {
  if (change(job, call, lock, AtomicOp::compare_swap, kOneTicket, 0) == 0) return 0;
  Waiter::give_way();
  return 1;
}

void clear_lock(Job& job, const char* call, long* lock) {
  job.engine().quiet({call});
  // The first guess is that nobody waits.
  for (uint64_t guess = kOneTicket;;) {
    const uint32_t following = holder(guess) + 1;
    const uint64_t passed_on =
        following == next_ticket(guess) ? 0 : next_ticket(guess) * kOneTicket + following;
    const uint64_t seen = change(job, call, lock, AtomicOp::compare_swap, passed_on, guess);
    if (seen == guess) return;
    if (seen == 0) {
      fail(Errc::invalid_argument, "the lock at {} is not set; clear a lock once, after taking it",
           static_cast<void*>(lock));
    }
    guess = seen;
  }
}

}  // namespace oneside
