// What callers ask of a Proxy. proxy_thread.cpp has how it makes progress.

#include "proxy/proxy.hpp"

#include <sys/eventfd.h>

#include "platform/error.hpp"
#include "proxy/live_proxies.hpp"

namespace oneside::network {
namespace {

constexpr const char* kRegistering = "a registration of memory";

}  // namespace

Proxy::Proxy(Setup setup)
    : setup_(std::move(setup)),
      memory_(*setup_.channel, setup_.copies.get(), std::move(setup_.gdr), setup_.direct),
      sender_(*setup_.channel, memory_, setup_.key, setup_.my_pe, setup_.n_pes),
      requests_(sender_),
      receiver_({memory_, sender_, requests_, mailbox_}, setup_.key, setup_.n_pes),
      bell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!bell_) fail_errno("start the network's thread");
  if (setup_.fifo != nullptr)
    fifo_.emplace(*setup_.fifo, memory_, requests_, setup_.start_collective);
  thread_ = setup_.start_thread([this] { serve(); });
  add_live_proxy(*this);
}

Proxy::~Proxy() {
  remove_live_proxy(*this);
  stopping_ = true;
  wake();
  thread_.join();
  setup_.channel->close();
}

void Proxy::wake() const { ::eventfd_write(bell_.get(), 1); }

std::unique_lock<std::mutex> Proxy::enter(const char* call) {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock) return lock;
  struct Queued {
    std::atomic<int>& callers;
    ~Queued() { --callers; }
  } const queued{callers_};
  ++callers_;
  // A turn is usually over within these.
  for (int tries = 0; tries < 100 && !lock; ++tries) {
    std::this_thread::yield();
    (void)lock.try_lock();
  }
  for (Backoff backoff; !lock && !lock.try_lock();)
    backoff.again(setup_.awaiting(call, "this PE's proxy"), 0);
  return lock;
}

std::unique_lock<std::mutex> Proxy::enter_with_room(const char* call) {
  for (Backoff backoff;;
       backoff.again(setup_.awaiting(call, "a peer to take what this PE has sent it"), 0)) {
    std::unique_lock lock = enter(call);
    if (!requests_.is_full()) return lock;
    set_off(FlushPolicy::now);
  }
}

void Proxy::set_off(FlushPolicy policy) {
  if (setup_.copies) {
    if (asleep_.exchange(false)) wake();
  } else if (policy == FlushPolicy::now || asleep_) {
    sender_.pump();
  }
}

void Proxy::set_segment(Segment segment, Extent span) {
  const std::unique_lock lock = enter(kRegistering);
  memory_.segments().set(segment, span);
}

void Proxy::add_region(Extent extent, bool symmetric) {
  const Uninterrupted uninterrupted;
  const RecordedWait wait(setup_.awaiting(kRegistering, "the driver"));
  AmMemory::Region region = memory_.prepare(extent, symmetric);
  const std::unique_lock lock = enter(kRegistering);
  memory_.add(std::move(region));
}

void Proxy::withdraw(const void* begin) {
  const Uninterrupted uninterrupted;
  const RecordedWait wait(setup_.awaiting(kRegistering, "its transfers and the driver"));
  // With a GPU the mutex is free only between turns, when the LocalMemoryOps has finished.
  AmMemory::Region region;  // It outlives the lock.
  std::unique_lock lock = enter(kRegistering);
  region = memory_.remove(begin);
  for (Waiter waiter; region.registration.use_count() > 1 && !stopping_;) {
    lock.unlock();
    waiter.pause();
    lock = enter(kRegistering);
  }
}

bool Proxy::serves(int pe, const void* address, size_t bytes) {
  const Location location = locate(address);
  if (!location.on_gpu || memory_.segments().offset_of(address)) return true;
  if (!setup_.direct || bytes <= kMostEagerBytes) return false;
  const std::unique_lock lock = enter("a transfer");
  return memory_.for_channel(pe, location, bytes).has_value();
}

RemoteAddress Proxy::far(int pe, const void* address) const {
  if (const std::optional<SegmentOffset> offset = memory_.segments().offset_of(address))
    return {pe, *offset};
  fail(Errc::invalid_argument, "{} is not a symmetric address; pass memory from the heap", address);
}

void Proxy::catch_up_with_kernels(const WaitInfo& awaited) {
  if (!fifo_) return;
  const uint32_t last = fifo_->last_posted();
  if (fifo_->has_taken(last)) return;
  wake();
  for (Backoff backoff; !fifo_->has_taken(last);) backoff.again(awaited, 0);
}

void Proxy::fence(const WaitInfo& awaited) {
  catch_up_with_kernels(awaited);
  const std::unique_lock lock = enter(awaited.call);
  requests_.fence();
}

void Proxy::quiet(const WaitInfo& awaited) {
  catch_up_with_kernels(awaited);
  Pending pending;
  submit([&](RmaInitiator& requests) { requests.quiet(pending.done()); }, FlushPolicy::now,
         awaited.call);
  pending.wait(awaited);
}

}  // namespace oneside::network
