#include "nic.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include "context.hpp"

namespace soft_nic {
namespace {

constexpr int kDescriptorLimit = 1 << 16;
constexpr Microseconds kShortestNap(25);
constexpr Microseconds kLongestNap(1000);

/// A process's contexts, and the thread that does their work.
struct Nic : Adapter {
  std::map<int, std::unique_ptr<Context>> contexts;
  bool running = false;
  const pid_t owner = ::getpid();
  Nic* parents = nullptr;  ///< What a forked child inherited, so that it is no leak.

  void run();
  bool pass();
  void deliver(Packet packet);
};

// Nothing here is destroyed at exit, since the thread runs on.
std::atomic<bool> context_descriptors[kDescriptorLimit];
std::timed_mutex nic_mutex;
std::atomic<int> callers_waiting;
Nic* the_nic = nullptr;
Nic* inherited_nic = nullptr;

/// The NIC's thread would otherwise take the lock again before a caller woke.
std::unique_lock<std::timed_mutex> lock_as_caller() {
  ++callers_waiting;
  std::unique_lock lock(nic_mutex);
  --callers_waiting;
  return lock;
}

template <class Action>
int as_caller(Action action) {
  const auto lock = lock_as_caller();
  try {
    action();
    return 0;
  } catch (const Refusal& refusal) {
    return refusal.error_number;
  }
}

/// A child has no thread, so it leaves its parent's contexts alone, and may open its own.
void forget_parents_nic() {
  if (the_nic != nullptr) {
    for (const auto& [fd, context] : the_nic->contexts) context_descriptors[fd] = false;
    the_nic->fabric.close_all();
    the_nic->parents = inherited_nic;
    inherited_nic = std::exchange(the_nic, nullptr);
  }
  callers_waiting = 0;
  nic_mutex.unlock();
}

/// A process that exits on seeing data must not take the acknowledgement with it.
__attribute__((destructor)) void finish_pass() {
  ++callers_waiting;
  if (nic_mutex.try_lock_for(std::chrono::milliseconds(100))) nic_mutex.unlock();
  --callers_waiting;
}

/// Programs spin while they wait for the NIC. A thread that asks for short time slices gets a core
/// from them as soon as it wakes, since Linux 6.12.
void ask_for_prompt_wake_ups() {
  struct {
    uint32_t size = 48, policy = SCHED_OTHER;
    uint64_t flags = 0;
    int32_t nice = ::nice(0);
    uint32_t priority = 0;
    uint64_t slice_ns = 100'000, deadline = 0, period = 0;
  } attributes;
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
  ::prctl(PR_SET_TIMERSLACK, 1000);
}

/// How long the thread polls without sleeping: only where it may have a core to itself.
Microseconds spin_time() {
  cpu_set_t cores;
  const bool many = ::sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) >= 12;
  return Microseconds(many || settings().drain ? 2000 : 5);
}

void Nic::run() {
  ::pthread_setname_np(::pthread_self(), "soft-nic");
  ask_for_prompt_wake_ups();
  const Microseconds spin = spin_time();
  for (Clock::time_point last_work = Clock::now();;) {
    Microseconds nap(0);
    {
      const std::lock_guard lock(nic_mutex);
      if (pass()) last_work = chaos.now();
      const auto idle = duration_cast<Microseconds>(chaos.now() - last_work);
      if (idle >= spin) {
        nap = std::min(std::clamp(idle / 4, kShortestNap, kLongestNap),
                       duration_cast<Microseconds>(chaos.wake_at() - chaos.now()));
      }
    }
    fabric.wait(callers_waiting != 0 ? std::max(nap, kShortestNap) : nap);
  }
}

bool Nic::pass() {
  chaos.begin_pass();
  bool moved = false;
  fabric.receive([&](Packet packet) {
    deliver(std::move(packet));
    moved = true;
  });
  for (const auto& [fd, context] : contexts) context->doorbells().poll(chaos);
  for (const auto& [number, qp] : queue_pairs) moved |= qp->advance();
  fabric.flush();
  for (const auto& [fd, context] : contexts) context->notify();
  return moved;
}

void Nic::deliver(Packet packet) {
  const bool request = packet.kind == PacketKind::request;
  if (settings().dead()) {
    if (request) ignore(packet, "SOFT_NIC_DEAD has cut the peer off");
    return;
  }
  if (settings().packets_to_death) --*settings().packets_to_death;
  const auto found = queue_pairs.find(packet.target_qp);
  QueuePair* const qp = found == queue_pairs.end() ? nullptr : found->second;
  if (packet.kind == PacketKind::response) {
    if (qp != nullptr) qp->requester.accept(std::move(packet));
  } else if (qp == nullptr || qp->device.index != packet.target_device || qp->datagram == request) {
    if (request) ignore(packet, "the peer's device has no RC queue pair " + hex(packet.target_qp));
  } else if (request) {
    qp->responder.accept_request(std::move(packet));
  } else {
    qp->responder.accept_datagram(std::move(packet));
  }
}

/// The thread takes none of the program's signals.
void start_thread(Nic& nic) {
  sigset_t all, before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread(&Nic::run, &nic).detach();
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  nic.running = true;
}

}  // namespace

int open_context(int fd, unsigned device) {
  [[maybe_unused]] static const int registered = ::pthread_atfork(
      [] { lock_as_caller().release(); }, [] { nic_mutex.unlock(); }, forget_parents_nic);
  if (fd >= kDescriptorLimit) return EMFILE;
  return as_caller([&] {
    if (device >= devices().size()) throw Refusal{ENXIO};
    if (the_nic == nullptr) the_nic = new Nic;
    the_nic->contexts[fd] = std::make_unique<Context>(*the_nic, devices()[device]);
    context_descriptors[fd] = true;
  });
}

bool is_context(int fd) {
  // A child of vfork shares this memory.
  return fd >= 0 && fd < kDescriptorLimit && context_descriptors[fd] &&
         the_nic->owner == ::getpid();
}

int control_context(int fd, unsigned long request, void* argument) {
  if (request != RDMA_VERBS_IOCTL) return ENOTTY;
  return as_caller([&] {
    the_nic->contexts.at(fd)->execute(Command(*static_cast<ib_uverbs_ioctl_hdr*>(argument)));
    if (!the_nic->running && !the_nic->queue_pairs.empty()) start_thread(*the_nic);
  });
}

int map_context(int fd, size_t bytes, off_t offset, void*& address) {
  return as_caller([&] {
    address = the_nic->contexts.at(fd)->doorbells().map(bytes, offset);
    if (address == MAP_FAILED) throw Refusal{errno};
  });
}

int close_context(int fd) {
  return as_caller([&] {
    context_descriptors[fd] = false;
    the_nic->contexts.erase(fd);
  });
}

/// Undoes all calls of soft_nic_set.
extern "C" __attribute__((visibility("default"))) void soft_nic_reset() {
  as_caller([] { settings() = Settings::from_environment(); });
}

/// Lets a test change a setting as it runs; `name` lacks the prefix SOFT_NIC_.
extern "C" __attribute__((visibility("default"))) void soft_nic_set(const char* name,
                                                                    const char* value) {
  as_caller([&] {
    settings().set(name, value);
    if (the_nic != nullptr && std::string_view(name) == "SEED") the_nic->chaos.reseed();
  });
}

}  // namespace soft_nic
