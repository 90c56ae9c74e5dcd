#include "runtime/diagnosis/bulletin.hpp"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>

#include "oneside/primitives/memory.hpp"
#include "platform/mapping.hpp"

namespace oneside {
namespace {

/// Changes with the layout of a slot.
constexpr uint64_t kFormat = 0x01'6e'69'74'65'6c'6c'75;

// Beside a status, in one word.
constexpr uint32_t kStatusMask = 0xff;
constexpr uint32_t kSet = 0x100;
constexpr uint32_t kExplained = 0x200;

/// Leaves out the waits that are not in use, whose pages then take no memory.
void copy_sighting(Sighting& to, const Sighting& from) {
  std::memcpy(static_cast<void*>(&to), &from, offsetof(Sighting, listed));
  std::copy_n(from.listed.begin(), to.waits().size(), to.listed.begin());
}

}  // namespace

struct Bulletin::Slot {
  // PE 0's serve the job.
  std::atomic<uint64_t> format;
  std::atomic<uint32_t> conclusion;
  std::atomic<bool> anyone_gone;
  std::atomic<Clock::rep> last_report;

  /// Robust, so the kernel lets go of it for a thread that dies.
  pthread_mutex_t life;
  std::atomic<Presence> presence;
  std::atomic<uint32_t> exit_status;
  std::atomic<int> pid;
  std::atomic<uint32_t> edition;  ///< Odd while the sighting is being written.
  Sighting sighting;
};

size_t Bulletin::slot_bytes() { return round_up(sizeof(Slot), page_size()); }

Bulletin::Slot& Bulletin::slot(int pe) const {
  return *reinterpret_cast<Slot*>(memory_ + pe * slot_bytes());
}

Bulletin::Bulletin(char* memory, int my_pe, int n_pes)
    : memory_(memory), my_pe_(my_pe), n_pes_(n_pes) {
  pthread_mutexattr_t attributes;
  ::pthread_mutexattr_init(&attributes);
  ::pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  ::pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  ::pthread_mutex_init(&slot(my_pe).life, &attributes);
  ::pthread_mutexattr_destroy(&attributes);
  slot(my_pe).pid = ::getpid();
  slot(my_pe).format = kFormat;
}

std::optional<Bulletin> Bulletin::of_running_job(std::span<char> memory) {
  const size_t n_pes = memory.size() / slot_bytes();
  if (n_pes < 1 || n_pes > kMaxPes) return std::nullopt;
  const Bulletin bulletin(memory.data(), static_cast<int>(n_pes));
  if (bulletin.slot(0).format != kFormat) return std::nullopt;
  return bulletin;
}

void Bulletin::arrive() {
  ::pthread_mutex_lock(&slot(my_pe_).life);
  slot(my_pe_).presence = Presence::present;
}

void Bulletin::depart(Presence presence) {
  slot(my_pe_).presence = presence;
  if (presence != Presence::finished) slot(0).anyone_gone = true;
  ::pthread_mutex_unlock(&slot(my_pe_).life);
}

void Bulletin::mark_halted() { slot(my_pe_).presence = Presence::halted; }

void Bulletin::note_exit(int status) { slot(my_pe_).exit_status = kSet | (status & kStatusMask); }

std::optional<int> Bulletin::own_exit_status() const {
  const uint32_t word = slot(my_pe_).exit_status;
  return word != 0 ? std::optional<int>(word & kStatusMask) : std::nullopt;
}

void Bulletin::post(const Sighting& sighting) {
  Slot& mine = slot(my_pe_);
  ++mine.edition;
  copy_sighting(mine.sighting, sighting);
  ++mine.edition;
}

Presence Bulletin::probe(int pe) {
  Slot& theirs = slot(pe);
  if (theirs.presence != Presence::present) return theirs.presence;
  const int result = ::pthread_mutex_trylock(&theirs.life);
  if (result == EOWNERDEAD) {
    Presence expected = Presence::present;
    if (theirs.presence.compare_exchange_strong(
            expected, theirs.exit_status != 0 ? Presence::exited : Presence::vanished)) {
      slot(0).anyone_gone = true;
    }
    ::pthread_mutex_consistent(&theirs.life);
  }
  if (result == EOWNERDEAD || result == 0) ::pthread_mutex_unlock(&theirs.life);
  return theirs.presence;
}

bool Bulletin::anyone_gone() const { return slot(0).anyone_gone; }

Presence Bulletin::presence(int pe) const { return slot(pe).presence; }

PeState Bulletin::state_of(int pe) const {
  const Slot& theirs = slot(pe);
  PeState state{
      theirs.presence, theirs.pid, static_cast<int>(theirs.exit_status & kStatusMask), {}};
  if (state.presence != Presence::present) return state;
  for (int attempt = 0; attempt < 100; ++attempt, ::sched_yield()) {
    const uint32_t edition = theirs.edition;
    copy_sighting(state.sighting, theirs.sighting);
    complete_stores();
    if (edition % 2 == 0 && edition == theirs.edition) return state;
  }
  state.sighting = {};
  return state;
}

std::vector<PeState> Bulletin::all_states() const {
  std::vector<PeState> states(n_pes_);
  for (int pe = 0; pe < n_pes_; ++pe) states[pe] = state_of(pe);
  return states;
}

bool Bulletin::conclude(Conclusion conclusion) {
  uint32_t none = 0;
  return slot(0).conclusion.compare_exchange_strong(
      none, kSet | (conclusion.explained ? kExplained : 0) | (conclusion.status & kStatusMask));
}

std::optional<Conclusion> Bulletin::conclusion() const {
  const uint32_t word = slot(0).conclusion;
  if (word == 0) return std::nullopt;
  return Conclusion{static_cast<int>(word & kStatusMask), (word & kExplained) != 0};
}

bool Bulletin::claim_report(Clock::time_point wait_began) {
  Clock::rep last = slot(0).last_report;
  return last < wait_began.time_since_epoch().count() &&
         slot(0).last_report.compare_exchange_strong(last, Clock::now().time_since_epoch().count());
}

}  // namespace oneside
