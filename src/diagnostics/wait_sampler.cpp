#include "diagnostics/wait_sampler.hpp"

#include "diagnostics/format.hpp"
#include "diagnostics/job_view.hpp"
#include "oneside/primitives/backoff.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

/// A longer gap between samples means that the process was stopped, which is not part of a wait.
constexpr auto kLongestGap = 2s;

/// Its owner may be writing it; the caller then finds `since` changed and drops the copy.
__attribute__((no_sanitize("thread"))) WaitRecord copy_of(const WaitRecord& live) {
  const WaitRecord copy = live;
  complete_stores();
  return copy;
}

/// Fills in what `awaited` tells. Returns false if it is another job's.
bool describe(const JobView& job, const WaitInfo& awaited, Wait& wait) {
  if (awaited.kind == WaitKind::other) {
    if (awaited.address != &job) return false;
    wait.subject = {reinterpret_cast<const char*>(awaited.wanted)};
  } else if (awaited.kind != WaitKind::collective) {
    if (!wait.on_gpu && !job.place_of(awaited.address)) return false;
    wait.subject = {format_condition(job, awaited)};
  } else {
    const std::optional<TeamStep> step = job.step_of(awaited, wait.on_gpu);
    if (!step) return false;
    wait.step = *step;
    wait.subject = {step->team < 0 ? "the other members of the new team"
                                   : format_collective(awaited.code, awaited.extent)};
    if (step->team >= 0) wait.digest = static_cast<uint32_t>(awaited.wanted);
  }
  return true;
}

std::optional<Wait> interpret(const JobView& job, const WaitRecord& record, bool on_gpu) {
  Wait wait{};
  wait.on_gpu = on_gpu;
  wait.in_program_kernel = on_gpu && record.awaited.call == nullptr;
  wait.call = {record.awaited.call != nullptr ? record.awaited.call : ""};
  wait.block = record.block;
  wait.thread = record.thread;
  wait.threads = 1;
  if (!describe(job, record.awaited, wait)) return std::nullopt;
  return wait;
}

void merge(std::vector<Wait>& waits, const Wait& wait) {
  const auto like = std::ranges::find_if(waits, [&](const Wait& other) {
    return other.call == wait.call && other.subject == wait.subject &&
           (wait.step.team < 0 ? other.on_gpu == wait.on_gpu : other.at_step_of(wait));
  });
  if (like == waits.end()) return waits.push_back(wait);
  ++like->threads;
  like->since = std::min(like->since, wait.since);
  if (std::tie(wait.block, wait.thread) < std::tie(like->block, like->thread)) {
    like->block = wait.block;
    like->thread = wait.thread;
  }
}

}  // namespace

void WaitSampler::read(const WaitTable& wait_table, bool on_gpu, KnownRecords& known,
                       std::vector<Wait>& waits) {
  for (unsigned i = 0; i < kWaitRecords; ++i) {
    const WaitRecord& live = wait_table.records[i];
    const uint64_t since = load(live.since);
    if (since == 0) continue;
    const WaitRecord record = copy_of(live);
    if (load(live.since) != since) continue;
    std::optional<Wait>& wait = known[i].wait;
    if (std::exchange(known[i].since, since) != since) {
      wait = interpret(job_, record, on_gpu);
      if (wait) wait->since = now_;
    } else if (wait) {
      wait->since += time_stopped_;
    }
    if (!wait) continue;
    if (record.awaited.kind < WaitKind::collective) {
      wait->seen = {format_value(record.awaited.code, record.seen)};
    }
    merge(waits, *wait);
  }
}

WaitSnapshot WaitSampler::sample(const WaitTable* gpu) {
  const Clock::time_point before = std::exchange(now_, Clock::now());
  time_stopped_ = now_ - before > kLongestGap ? now_ - before : Clock::duration{};

  std::vector<Wait> waits;
  read(Waiter::wait_table(), false, on_cpu_, waits);
  if (gpu != nullptr) read(*gpu, true, on_gpu_, waits);
  std::ranges::sort(waits, {}, [](const Wait& wait) {
    return std::tuple(wait.step.team < 0, wait.on_gpu, wait.since, wait.subject.view());
  });

  WaitSnapshot snapshot{};
  snapshot.when = now_;
  snapshot.last_collective = {job_.last_collective()};
  for (const Wait& wait : waits) {
    if (snapshot.count < WaitSnapshot::kMostWaits) {
      snapshot.listed[snapshot.count++] = wait;
    } else {
      snapshot.unlisted_threads += wait.threads;
    }
  }
  return snapshot;
}

Blocked::Blocked(const JobView& job, const char* call, const char* what)
    : index_(record_wait(kUnrecorded, awaiting_other(job, call, what), 0)) {}

Blocked::~Blocked() {
  if (index_ != kUnrecorded) withdraw_wait(index_);
}

}  // namespace oneside
