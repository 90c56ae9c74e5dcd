#include "diagnostics/status_table.hpp"

#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>

#include "diagnostics/robust_mutex.hpp"
#include "oneside/primitives/memory.hpp"
#include "platform/mapping.hpp"
#include "platform/process_info.hpp"

namespace oneside {
namespace {

/// Changes with the layout of a slot.
constexpr uint64_t kFormat = 0x04'6e'69'74'65'6c'6c'75;

// Beside a status, in one word.
constexpr uint32_t kStatusMask = 0xff;
constexpr uint32_t kSet = 0x100;
constexpr uint32_t kExplained = 0x200;
constexpr int kAuthorShift = 10;

/// How far two nodes' clocks may drift apart between one update and the next.
constexpr std::chrono::microseconds kDrift{200};

/// Leaves out the waits that are not in use, whose pages then take no memory.
void copy_snapshot(WaitSnapshot& to, const WaitSnapshot& from) {
  std::memcpy(static_cast<void*>(&to), &from, offsetof(WaitSnapshot, listed));
  std::copy_n(from.listed.begin(), to.waits().size(), to.listed.begin());
}

bool claim_unless_since(std::atomic<Clock::rep>& last_claim, Clock::time_point since) {
  Clock::rep last = last_claim;
  return last < since.time_since_epoch().count() &&
         last_claim.compare_exchange_strong(last, Clock::now().time_since_epoch().count());
}

}  // namespace

uint32_t AbortReason::pack() const {
  return kSet | (explained ? kExplained : 0) | (status & kStatusMask) | author << kAuthorShift;
}

AbortReason AbortReason::unpack(uint32_t word) {
  return {static_cast<int>(word & kStatusMask), (word & kExplained) != 0,
          static_cast<int>(word >> kAuthorShift)};
}

struct StatusTable::Slot {
  // PE 0's serve the job.
  std::atomic<uint64_t> format;
  std::atomic<uint32_t> abort_reason;
  std::atomic<bool> anyone_gone;
  std::atomic<Clock::rep> last_report;
  std::atomic<Clock::rep> last_word;

  // For a PE on another node.
  Text<40> host;
  std::atomic<char> scheduler;
  std::optional<Clock::duration> clock_lead;  ///< Of this node's clock over that one's.

  pthread_mutex_t life;  ///< Held by the PE's watchdog.
  std::atomic<PeLiveness> liveness;
  std::atomic<uint32_t> exit_status;
  std::atomic<int> pid;
  std::atomic<bool> has_final_steps;
  std::atomic<uint32_t> sequence;  ///< Odd while the snapshot is being written.
  WaitSnapshot snapshot;
  FinalSteps final_steps;  ///< Last, so that a running PE's slot takes one page.
};

size_t StatusTable::slot_bytes() { return round_up(sizeof(Slot), page_size()); }

StatusTable::Slot& StatusTable::slot(int pe) const {
  return *reinterpret_cast<Slot*>(memory_ + pe * slot_bytes());
}

StatusTable::StatusTable(char* memory, int my_pe, int n_pes)
    : memory_(memory), my_pe_(my_pe), n_pes_(n_pes) {
  make_robust(slot(my_pe).life);
  slot(my_pe).pid = ::getpid();
  slot(0).format = kFormat;
}

std::optional<StatusTable> StatusTable::of_running_job(std::span<char> memory) {
  const size_t n_pes = memory.size() / slot_bytes();
  if (n_pes < 1 || n_pes > kMaxPes) return std::nullopt;
  const StatusTable status_table(memory.data(), static_cast<int>(n_pes));
  if (status_table.slot(0).format != kFormat) return std::nullopt;
  return status_table;
}

void StatusTable::arrive() {
  ::pthread_mutex_lock(&slot(my_pe_).life);
  slot(my_pe_).liveness = PeLiveness::present;
}

void StatusTable::depart(PeLiveness liveness) {
  slot(my_pe_).liveness = liveness;
  if (liveness != PeLiveness::finished) slot(0).anyone_gone = true;
  ::pthread_mutex_unlock(&slot(my_pe_).life);
}

void StatusTable::mark_halted() { slot(my_pe_).liveness = PeLiveness::halted; }

void StatusTable::note_exit(int status) {
  slot(my_pe_).exit_status = kSet | (status & kStatusMask);
}

std::optional<int> StatusTable::own_exit_status() const {
  const uint32_t word = slot(my_pe_).exit_status;
  return word != 0 ? std::optional<int>(word & kStatusMask) : std::nullopt;
}

bool StatusTable::has_called_exit(int pe) const { return slot(pe).exit_status != 0; }

void StatusTable::post(const WaitSnapshot& snapshot) { post_for(my_pe_, snapshot); }

void StatusTable::post_for(int pe, const WaitSnapshot& snapshot) {
  // By parity, not by adding one: the last to write for a PE elsewhere may have died halfway.
  Slot& place = slot(pe);
  place.sequence |= 1;
  copy_snapshot(place.snapshot, snapshot);
  ++place.sequence;
}

void StatusTable::post_final_steps(const FinalSteps& steps) {
  slot(my_pe_).final_steps = steps;
  slot(my_pe_).has_final_steps = true;
}

std::optional<StepCounts> StatusTable::final_steps(int pe, int team) const {
  const Slot& theirs = slot(pe);
  if (!theirs.has_final_steps || team >= std::ssize(theirs.final_steps)) return std::nullopt;
  return theirs.final_steps[team];
}

void StatusTable::place_elsewhere(int pe, std::string_view host) {
  slot(pe).host = {host.empty() ? "another node" : host};
}

bool StatusTable::is_elsewhere(int pe) const { return !slot(pe).host.view().empty(); }

uint32_t StatusTable::lifecycle_of(int pe) const {
  return static_cast<uint32_t>(liveness(pe)) << kAuthorShift | slot(pe).exit_status;
}

StatusUpdate StatusTable::copy_out(int pe) const {
  StatusUpdate update{pe, 0, Clock::now(), state_of(pe), {}};
  update.exit_status = slot(pe).exit_status;
  if (!is_elsewhere(pe)) update.state.scheduler = process_stat(update.state.pid).state;
  if (slot(pe).has_final_steps) update.final_steps = slot(pe).final_steps;
  return update;
}

bool StatusTable::copy_in(StatusUpdate update) {
  if (update.pe < 0 || update.pe >= n_pes_ || !is_elsewhere(update.pe)) return false;
  Slot& theirs = slot(update.pe);
  // The fastest update tells best how the clocks differ; a delayed one then shows as old.
  const Clock::duration seen = Clock::now() - update.sent;
  const Clock::duration lead = std::min(seen, theirs.clock_lead.value_or(seen) + kDrift);
  theirs.clock_lead = lead;
  WaitSnapshot& snapshot = update.state.snapshot;
  snapshot.when = (snapshot.when == Clock::time_point{} ? update.sent : snapshot.when) + lead;
  for (Wait& wait : snapshot.listed) wait.since += lead;
  post_for(update.pe, snapshot);

  theirs.pid = update.state.pid;
  theirs.scheduler = update.state.scheduler;
  theirs.exit_status = update.exit_status;
  if (update.state.liveness == PeLiveness::exited) {
    theirs.final_steps = update.final_steps;
    theirs.has_final_steps = true;
  }
  theirs.liveness = update.state.liveness;
  if (theirs.liveness == PeLiveness::exited || theirs.liveness == PeLiveness::vanished) {
    slot(0).anyone_gone = true;
  }
  return true;
}

void StatusTable::mark_gone(int pe) {
  Slot& theirs = slot(pe);
  const PeLiveness fate = theirs.exit_status != 0 ? PeLiveness::exited : PeLiveness::vanished;
  for (PeLiveness expected : {PeLiveness::starting, PeLiveness::present, PeLiveness::halted}) {
    if (theirs.liveness.compare_exchange_strong(expected, fate)) slot(0).anyone_gone = true;
  }
}

PeLiveness StatusTable::probe(int pe) {
  Slot& theirs = slot(pe);
  if (theirs.liveness != PeLiveness::present || is_elsewhere(pe)) return theirs.liveness;
  const int result = ::pthread_mutex_trylock(&theirs.life);
  if (result == EOWNERDEAD) {
    mark_gone(pe);
    ::pthread_mutex_consistent(&theirs.life);
  }
  if (result == EOWNERDEAD || result == 0) ::pthread_mutex_unlock(&theirs.life);
  return theirs.liveness;
}

bool StatusTable::anyone_gone() const { return slot(0).anyone_gone; }

PeLiveness StatusTable::liveness(int pe) const { return slot(pe).liveness; }

PeState StatusTable::state_of(int pe) const {
  const Slot& theirs = slot(pe);
  PeState state{
      theirs.liveness, theirs.pid,       static_cast<int>(theirs.exit_status & kStatusMask),
      theirs.host,     theirs.scheduler, {}};
  if (state.liveness != PeLiveness::present) return state;
  for (int attempt = 0; attempt < 100; ++attempt, ::sched_yield()) {
    const uint32_t sequence = theirs.sequence;
    copy_snapshot(state.snapshot, theirs.snapshot);
    complete_stores();
    if (sequence % 2 == 0 && sequence == theirs.sequence) return state;
  }
  state.snapshot = {};
  return state;
}

std::vector<PeState> StatusTable::all_states() const {
  std::vector<PeState> states(n_pes_);
  for (int pe = 0; pe < n_pes_; ++pe) states[pe] = state_of(pe);
  return states;
}

bool StatusTable::set_abort_reason(AbortReason reason) {
  uint32_t none = 0;
  return slot(0).abort_reason.compare_exchange_strong(none, reason.pack());
}

std::optional<AbortReason> StatusTable::abort_reason() const {
  const uint32_t word = slot(0).abort_reason;
  if (word == 0) return std::nullopt;
  return AbortReason::unpack(word);
}

bool StatusTable::claim_report(Clock::time_point wait_began) {
  return claim_unless_since(slot(0).last_report, wait_began);
}

bool StatusTable::claim_last_word() {
  return claim_unless_since(slot(0).last_word, Clock::now() - std::chrono::seconds(2));
}

}  // namespace oneside
