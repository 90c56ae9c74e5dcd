// A Job as the diagnostics see it.

#include <fmt/core.h>

#include "diagnostics/symbols.hpp"
#include "oneside/primitives/barrier.hpp"
#include "runtime/job.hpp"

#if ONESIDE_WITH_CUDA
#include "runtime/gpu/gpu_engine.hpp"
#endif

namespace oneside {
namespace {

std::string at_offset(std::string_view object, size_t offset) {
  return offset == 0 ? std::string(object) : fmt::format("{} + {}", object, offset);
}

std::string place_in_heap(const Job& job, size_t offset) {
  const char* const address = job.heap_start().local + offset;
  if (const std::optional<Allocation> found = job.heap().find(address)) {
    return at_offset(fmt::format("allocation {} ({})", found->number, format_size(found->bytes)),
                     address - found->address);
  }
  return offset < job.heap().size() ? fmt::format("heap offset {} (not allocated)", offset)
                                    : "a registered buffer";
}

std::string place_in_statics(const Job& job, size_t offset) {
  const std::optional<Symbol> symbol = variable_at(job.static_segment().begin + offset);
  return symbol ? at_offset("static variable " + symbol->name, symbol->offset)
                : at_offset("static data", offset);
}

int team_at([[maybe_unused]] const Job& job, const void* address, [[maybe_unused]] bool on_gpu) {
#if ONESIDE_WITH_CUDA
  if (on_gpu) return job.gpu() != nullptr ? job.gpu()->owner_of(address) : kNoTeam;
#endif
  return job.teams().owner_of(address);
}

}  // namespace

std::optional<std::string> Job::place_of(const void* address) const {
  if (!bound()) return std::nullopt;
  const auto on = [&](int pe) { return pe == my_pe() ? "" : fmt::format(" on PE {}", pe); };
  if (const std::optional<Job::Copy> copy = copy_at(heap_start(), address)) {
    return place_in_heap(*this, copy->offset) + on(copy->pe);
  }
  const StaticSegment& statics = static_segment();
  if (const size_t offset = address_of(address) - address_of(statics.begin);
      offset < statics.bytes) {
    return place_in_statics(*this, offset);
  }
  const std::optional<Job::Copy> copy = copy_at(statics.shared, address);
  if (!copy) return std::nullopt;
  return place_in_statics(*this, copy->offset) + on(copy->pe);
}

std::optional<std::string> Job::range_mistake(const void* address, size_t bytes) const {
  const std::optional<Job::Copy> copy = copy_at(heap_start(), address);
  if (!copy || bytes == 0) return std::nullopt;
  const char* const local = heap_start().local + copy->offset;
  const std::optional<Allocation> nearest = heap().at_or_below(local);
  const size_t into = nearest ? local - nearest->address : 0;
  if (nearest && !nearest->freed && into < nearest->bytes && bytes <= nearest->bytes - into) {
    return std::nullopt;
  }
  if (copy->offset >= heap().size() && find(local, 1).local != nullptr) {
    return std::nullopt;  // A registered buffer.
  }
  if (!nearest || into >= nearest->room) {
    return fmt::format(
        "{} bytes at heap offset {} are not allocated; check the index, and that it was not freed",
        bytes, copy->offset);
  }
  if (nearest->freed) {
    return fmt::format(
        "use after free: {} bytes at offset {} of allocation {}, which had {} bytes; free it after "
        "its last use",
        bytes, into, nearest->number, nearest->bytes);
  }
  return fmt::format(
      "overrun: {} bytes at offset {} of allocation {}, which has {} bytes; check the index and "
      "the count",
      bytes, into, nearest->number, nearest->bytes);
}

std::optional<TeamStep> Job::step_of(const WaitInfo& awaited, bool on_gpu) const {
  TeamStep step;
  step.team = team_at(*this, awaited.address, on_gpu);
  if (step.team == kNoTeam)
    return teams_.is_rendezvous(awaited.address) ? std::optional(step) : std::nullopt;
  step.key = teams_.number_on(step.team, 0);
  step.number = static_cast<uint32_t>(awaited.wanted >> 32);
  step.is_active_set = teams_.is_active_set(step.team);
  // Islands may be at different steps of one collective.
  if (const auto first = on_gpu ? std::nullopt : teams_.first_step_at(awaited.address)) {
    step.number = Step{*first, {}}.flag();
    step.for_gpu = teams_.is_for_gpu(awaited.address);
  }
  step.members = PeSet(teams_.members_or_none(step.team));
  return step;
}

}  // namespace oneside
