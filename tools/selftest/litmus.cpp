#include "selftest/litmus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

namespace oneside::selftest {
namespace {

/// Each goes another way through a transport.
constexpr size_t kSizes[] = {8, 200, 4 * KiB, 48 * KiB, 600 * KiB};
constexpr uint64_t kRounds = 40;

/// In each round the sender moves other bytes to one place, and then signals. The receiver is
/// already polling, and looks at once. `between` orders the two, unless it is one put_signal.
void write_message_passing(Trial& trial, const Subjects& who, Act between) {
  char* const data = trial.take(kSizes[std::size(kSizes) - 1]);
  uint64_t* const sent = trial.take_word();
  uint64_t* const seen = trial.take_word();
  for (uint64_t round = 1; round <= kRounds; ++round) {
    const size_t bytes = kSizes[round % std::size(kSizes)];
    const size_t offset = 16 * round;
    const bool is_one_call = between == Act::put_signal;
    trial.add(who.from, {is_one_call ? between : Act::put_nbi, who.to, data, trial.source(offset),
                         bytes, sent, round});
    if (!is_one_call) {
      trial.add(who.from, {between});
      trial.add(who.from, {.act = Act::signal, .target = who.to, .word = sent, .value = round});
    }
    trial.add(who.from, {.act = Act::wait, .word = seen, .value = round});
    trial.add(who.to, {.act = Act::wait, .word = sent, .value = round});
    trial.expect_now(who.to, data, Arena::pattern(who.from, offset, bytes),
                     fmt::format("a put of {} whose signal had come", format_size(bytes)));
    trial.add(who.to, {Act::quiet});
    trial.add(who.to, {.act = Act::signal, .target = who.from, .word = seen, .value = round});
  }
}

void write_signal(Trial& trial, const Subjects& who) {
  write_message_passing(trial, who, Act::put_signal);
}

void write_fence(Trial& trial, const Subjects& who) {
  write_message_passing(trial, who, Act::fence);
}

void write_quiet(Trial& trial, const Subjects& who) {
  write_message_passing(trial, who, Act::quiet);
  for (const size_t bytes : kSizes) {
    char* const data = trial.take(bytes);
    trial.add(who.from, {Act::get_nbi, who.to, data, trial.source(0), bytes});
    trial.add(who.from, {Act::quiet});
    trial.expect_now(who.from, data, Arena::pattern(who.to, 0, bytes),
                     fmt::format("a get of {} after its quiet", format_size(bytes)));
  }
}

/// The word's owner and its neighbours are near it as a rule, and contend with the sender and its.
void write_atomics(Trial& trial, const Subjects& who) {
  constexpr uint64_t kEach = 600;
  std::set<int> contenders;
  for (const int pe : {who.from, who.to}) {
    for (const int step : {0, 1, trial.n_pes() - 1}) contenders.insert((pe + step) % trial.n_pes());
  }
  uint64_t* const counter = trial.take_word();
  char* const tickets = trial.take(8 * kEach);
  const bool fetches = trial.caller() != Caller::stream;
  for (const int pe : contenders) {
    for (uint64_t i = 0; i < kEach; ++i) {
      trial.add(pe, {.act = Act::add, .target = who.to, .word = counter});
      if (fetches)
        trial.add(
            pe,
            {.act = Act::fetch_add, .target = who.to, .dest = tickets + 8 * i, .word = counter});
    }
    if (fetches) trial.expect_rising(pe, tickets, kEach, "what its fetch_adds returned");
  }
  const uint64_t total = contenders.size() * kEach * (fetches ? 2 : 1);
  trial.expect(who.to, reinterpret_cast<char*>(counter),
               {reinterpret_cast<const char*>(&total), sizeof total},
               fmt::format("a counter to which {} PEs had added", contenders.size()));
}

/// Every pair of offsets in a vector, with zeros around the bytes.
void write_alignments(Trial& trial, const Subjects& who) {
  constexpr size_t kLengths[] = {1, 2, 3, 7, 15, 16, 17, 31, 33, 64, 255, 1029, 4099};
  constexpr size_t kGuard = 16;
  for (size_t pair = 0; pair < size_t{16} * 16; ++pair) {
    const size_t to = kGuard + pair % 16;
    const size_t from = pair / 16;
    const size_t bytes = kLengths[pair % std::size(kLengths)];
    for (const Act act : {Act::put, Act::get}) {
      const bool puts = act == Act::put;
      char* const place = trial.take(to + bytes + kGuard);
      trial.add(who.from, {act, who.to, place + to, trial.source(from), bytes});
      trial.expect(puts ? who.to : who.from, place,
                   std::string(to, 0) + Arena::pattern(puts ? who.from : who.to, from, bytes) +
                       std::string(kGuard, 0),
                   fmt::format("or beside a {} of {} bytes from offset {} to offset {}",
                               puts ? "put" : "get", bytes, from, to - kGuard));
    }
  }
}

std::string sum_of_patterns(const std::vector<int>& members, size_t offset, size_t bytes) {
  std::vector<float> sums(bytes / 4);
  std::vector<float> terms(sums.size());
  for (const int pe : members) {
    std::memcpy(terms.data(), Arena::pattern(pe, Arena::kTermsOffset + offset, bytes).data(),
                bytes);
    std::ranges::transform(sums, terms, sums.begin(), std::plus());
  }
  return {reinterpret_cast<const char*>(sums.data()), bytes};
}

void write_collectives(Trial& trial, const Subjects& who) {
  const std::vector<int>& members = who.members;
  const int me = trial.pe();
  const size_t rank = std::ranges::find(members, me) - members.begin();
  // A size for each algorithm. A GPU sends packets until a PE would send 768 KiB.
  const size_t largest = (trial.on_gpu() ? 2 : 1) * MiB / members.size() / 16 * 16;
  std::set<size_t> sizes{12, std::min(4 * KiB, largest), largest};
  if (trial.on_gpu()) sizes.insert(std::min(48 * KiB, largest));
  // A PE that is no member takes no step, and looks at no memory.
  for (const size_t bytes : sizes) {
    if (rank == members.size()) return;
    // Of the collectives whose buffers are one block.
    const size_t whole = trial.on_gpu() && bytes == largest ? std::min(MiB, 32 * bytes) : bytes;
    const auto add = [&](Act act, const char* name, std::string wanted) {
      const size_t given = act == Act::broadcast || act == Act::allreduce ? whole : bytes;
      char* const dest = trial.take(wanted.size());
      const size_t offset = act >= Act::allreduce ? Arena::kTermsOffset : 0;
      trial.add(me, {act, who.team, dest, trial.source(offset), given});
      trial.expect(me, dest, std::move(wanted), fmt::format("{} of {}", name, format_size(given)));
    };
    const auto joined = [&](size_t offset) {
      std::string all;
      for (const int pe : members) all += Arena::pattern(pe, offset, bytes);
      return all;
    };
    add(Act::broadcast, "a broadcast", Arena::pattern(members[0], 0, whole));
    add(Act::fcollect, "an fcollect", joined(0));
    add(Act::alltoall, "an alltoall", joined(rank * bytes));
    add(Act::allreduce, "an allreduce", sum_of_patterns(members, 0, whole));
    add(Act::reducescatter, "a reducescatter", sum_of_patterns(members, rank * bytes, bytes));

    char* const passed = trial.take(bytes);
    const int before = members[(rank + members.size() - 1) % members.size()];
    trial.add(me,
              {Act::put_nbi, members[(rank + 1) % members.size()], passed, trial.source(0), bytes});
    trial.add(me, {Act::barrier, who.team});
    trial.expect_now(me, passed, Arena::pattern(before, 0, bytes),
                     fmt::format("a put of {} after a barrier", format_size(bytes)));
  }
}

}  // namespace

std::span<const Litmus> litmus_tests() {
  static constexpr Litmus kAll[] = {{"data before signal", write_signal},
                                    {"fence", write_fence, false},
                                    {"quiet", write_quiet},
                                    {"contended atomics", write_atomics},
                                    {"every alignment", write_alignments},
                                    {"collectives", write_collectives}};
  return kAll;
}

void write_ping_pong(Trial& trial, const Subjects& who) {
  char* const data = trial.take(8);
  uint64_t* const word = trial.take_word();
  for (uint64_t trip = 1; trip <= kRoundTrips; ++trip) {
    const Step wait{.act = Act::wait, .word = word, .value = trip};
    trial.add(who.from, {Act::put_signal, who.to, data, trial.source(0), 8, word, trip});
    trial.add(who.from, wait);
    trial.add(who.to, wait);
    trial.add(who.to, {Act::put_signal, who.from, data, trial.source(0), 8, word, trip});
  }
}

void write_large_puts(Trial& trial, const Subjects& who) {
  char* const data = trial.take(Arena::kSourceBytes);
  for (size_t sent = 0; sent < kStreamedBytes; sent += Arena::kSourceBytes)
    trial.add(who.from, {Act::put_nbi, who.to, data, trial.source(0), Arena::kSourceBytes});
  trial.add(who.from, {Act::quiet});
  trial.expect(who.to, data, Arena::pattern(who.from, 0, Arena::kSourceBytes), "a put of 4 MiB");
}

}  // namespace oneside::selftest
