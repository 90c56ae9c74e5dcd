#include "api/nvshmem/harness/trial.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <span>

namespace oneside::testing {
namespace {

constexpr size_t kGuard = 16;
constexpr size_t kPoolBytes = 64 << 10;
constexpr int kMostComplaints = 6;

}  // namespace

Team Team::world() {
  Team team{NVSHMEM_TEAM_WORLD, std::vector<int>(nvshmem_n_pes())};
  std::iota(team.members.begin(), team.members.end(), 0);
  return team;
}

Trial::Trial() : me_(nvshmem_my_pe()), n_pes_(nvshmem_n_pes()) {}

char* Trial::take(size_t bytes, size_t offset, Memory memory) {
  if (memory == Memory::shared || memory == Memory::stack) {
    auto* const base =
        reinterpret_cast<char*>(memory == Memory::shared ? kSharedAddress : kStackAddress);
    add_to_model(base, kScratchBytes, true);
    return base + offset;
  }
  const size_t needed = (kGuard + offset + bytes + 15) / 16 * 16;
  Pool& pool = pools_[memory];
  if (pool.room < needed) {
    // Pools grow, so that a long program needs few of them.
    pool.room = std::max(needed, kPoolBytes * std::min<size_t>(1 + buffers_.size(), 16));
    pool.next = buffers_.emplace_back(allocate(memory, pool.room + kGuard)).get();
    adopt(pool.next, pool.room + kGuard);
  }
  pool.room -= needed;
  pool.next += needed;
  return pool.next - needed + kGuard + offset;
}

char* Trial::take_signal() {
  char* const signal = take(sizeof(uint64_t));
  set_everywhere(signal, Bytes(sizeof(uint64_t)));
  return signal;
}

void Trial::add_to_model(char* base, size_t bytes, bool zeroed) {
  std::vector<Bytes> contents(n_pes_);
  for (Bytes& one : contents) one = zeroed ? Bytes(bytes) : dice_.bytes(bytes);
  model_.add(base, std::move(contents));
}

void Trial::adopt(char* base, size_t bytes, bool zeroed) {
  add_to_model(base, bytes, zeroed);
  const char* const mine = model_.at(me_, base, bytes);
  regions_.push_front({base, Bytes(mine, mine + bytes), zeroed});
}

void Trial::forget(const char* base) {
  model_.remove(base);
  regions_.remove_if([&](const Region& region) { return region.base == base; });
}

void Trial::set(int pe, char* address, const Bytes& contents) {
  std::copy(contents.begin(), contents.end(), model_.at(pe, address, contents.size()));
  if (pe != me_) return;
  for (Region& region : regions_) {
    if (address < region.base || address >= region.base + region.start.size()) continue;
    std::copy(contents.begin(), contents.end(), region.start.begin() + (address - region.base));
    region.uploaded = false;
    return;
  }
}

void Trial::set_everywhere(char* address, const Bytes& contents) {
  for (int pe = 0; pe < n_pes_; ++pe) set(pe, address, contents);
}

uint64_t Trial::peek(int pe, Type type, const char* address) {
  return load(type, model_.at(pe, address, size_of(type)));
}

void Trial::record(int pe, const Call& call, uint64_t result) {
  if (!recording_) return;
  if (pe == me_ || (call.pe == me_ && family(call.op) <= Family::atomic)) {
    nearby_.push_back({pe, call});
  }
  if (pe != me_) return;
  calls_.push_back(call);
  expected_.push_back(result);
}

void Trial::on(int pe, const Call& call) { record(pe, call, model_.perform(pe, call)); }

void Trial::ring(Call call, int distance) {
  for (int pe = 0; pe < n_pes_; ++pe) {
    call.pe = ((pe + distance) % n_pes_ + n_pes_) % n_pes_;
    on(pe, call);
  }
}

void Trial::collective(Call call, const Team& team) {
  call.team = team.handle;
  model_.perform_collective(team.members, call);
  for (const int pe : team.members) record(pe, call, NVSHMEMX_SUCCESS);
}

void Trial::repeat(int times, const std::function<void()>& calls) {
  calls();
  recording_ = false;
  for (int i = 1; i < times; ++i) calls();
  recording_ = true;
  repeated_ = true;
}

std::string Trial::check(const RunConfig& config) {
  everywhere({.op = Op::quiet});
  for (Region& region : regions_) {
    if (!region.uploaded) copy_now(region.base, region.start.data(), region.start.size());
    region.uploaded = true;
  }
  nvshmem_barrier_all();
  const std::vector<uint64_t> results = run(config, calls_);
  nvshmem_barrier_all();

  std::string complaints = repeated_ ? "" : compare_results(config.form, results);
  int regions_wrong = 0;
  for (Region& region : regions_) {
    const std::string wrong = compare_memory(config.form, region);
    if (!wrong.empty() && ++regions_wrong <= kMostComplaints) complaints += wrong;
    region.uploaded = wrong.empty();
    std::copy_n(model_.at(me_, region.base, 0), region.start.size(), region.start.begin());
  }
  calls_.clear();
  expected_.clear();
  nearby_.clear();
  repeated_ = false;
  return complaints;
}

std::string Trial::compare_results(Form form, const std::vector<uint64_t>& results) const {
  std::string complaints;
  int wrong = 0;
  for (size_t i = 0; i < calls_.size() && wrong < kMostComplaints; ++i) {
    if (results[i] == expected_[i]) continue;
    const Name* const name = find_name(form, calls_[i].op, calls_[i].type);
    if (name == nullptr || !name->returns) continue;
    ++wrong;
    complaints += fmt::format("\ncall {}, {}, returned {:#x} and not {:#x}", i,
                              describe(form, calls_[i]), results[i], expected_[i]);
  }
  return complaints;
}

std::string Trial::compare_memory(Form form, const Region& region) {
  Bytes found(region.start.size());
  copy_now(found.data(), region.base, found.size());
  const char* const wanted = model_.at(me_, region.base, found.size());
  if (std::equal(found.begin(), found.end(), wanted)) return "";
  const size_t at = std::mismatch(found.begin(), found.end(), wanted).first - found.begin();
  const size_t wrong = std::inner_product(found.begin(), found.end(), wanted, size_t{0},
                                          std::plus<>(), std::not_equal_to<>());
  return fmt::format("\n{} bytes are wrong; the first is {:#04x}{} and not {:#04x}, {}", wrong,
                     static_cast<uint8_t>(found[at]),
                     found[at] == region.start[at] ? " (as at the start)" : "",
                     static_cast<uint8_t>(wanted[at]), blame(form, region.base + at));
}

/// Names the last call that wrote closest below `address` and, if that only copied, its source.
std::string Trial::blame(Form form, const char* address) const {
  std::string story;
  for (size_t end = nearby_.size(); end > 0;) {
    const Step* best = nullptr;
    for (const Step& step : std::span(nearby_).first(end)) {
      if (step.call.dest == nullptr || step.call.dest > address) continue;
      if (best == nullptr || step.call.dest >= best->call.dest) best = &step;
    }
    if (best == nullptr) break;
    const ptrdiff_t offset = address - best->call.dest;
    story += fmt::format("{} bytes into the dest of PE {}'s {}", offset, best->pe,
                         describe(form, best->call));
    if (best->call.op != Op::local_copy) return story;
    story += ", copied from ";
    address = best->call.source + offset;
    end = best - nearby_.data();
  }
  return story + "where no call writes";
}

}  // namespace oneside::testing
