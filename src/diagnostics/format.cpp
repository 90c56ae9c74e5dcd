#include "diagnostics/format.hpp"

#include <fmt/core.h>

#include "collectives/overlap.hpp"
#include "diagnostics/job_view.hpp"

namespace oneside {
namespace {

constexpr std::array kComparisons{"==", "!=", ">", "<=", "<", ">="};
constexpr std::array kOperators{"sum", "prod", "min", "max", "and", "or", "xor"};
constexpr std::array kElements{"int8",     "uint8",    "int16",       "uint16",   "int32", "uint32",
                               "int64",    "uint64",   "half",        "bfloat16", "float", "double",
                               "complexf", "complexd", "long double", "double2"};

template <size_t Count>
const char* name_in(const std::array<const char*, Count>& names, size_t index) {
  return index < Count ? names[index] : "?";
}

std::string format_split(uint32_t form, uint64_t packed) {
  if (form != 0) return fmt::format("split with xrange {}", static_cast<int32_t>(packed));
  const auto field = [=](int place) { return static_cast<int16_t>(packed >> 16 * place); };
  return fmt::format("split with start {}, stride {}, size {}", field(0), field(1), field(2));
}

}  // namespace

std::string format_value(uint32_t code, uint64_t bits) {
  const unsigned unused = 64 - 8 * std::clamp(code >> 8 & 0xff, 1U, 8U);
  if ((code >> 16 & 1) == 0) return std::to_string(bits);
  return std::to_string(static_cast<int64_t>(bits << unused) >> unused);
}

std::string format_condition(const JobView& job, const WaitInfo& awaited) {
  std::string condition = fmt::format(
      "{} {} {}",
      job.place_of(awaited.address).value_or(fmt::format("{} (not symmetric)", awaited.address)),
      name_in(kComparisons, awaited.code & 0xff), format_value(awaited.code, awaited.wanted));
  if (awaited.kind == WaitKind::word) return condition;
  return fmt::format("{} of {} words, such as {}",
                     awaited.kind == WaitKind::any_word ? "any" : "all", awaited.extent, condition);
}

std::string format_collective(uint32_t code, uint64_t bytes) {
  const uint32_t root = code >> 16;
  const auto reduction = [&](const char* name) {
    return fmt::format("{} {} {} of {} bytes", name_in(kElements, code >> 8 & 0xf),
                       name_in(kOperators, code >> 12 & 0xf), name, bytes);
  };
  switch (static_cast<CollectiveKind>(code & 0xff)) {
    case CollectiveKind::barrier:
      // OpenSHMEM's calls that move their data between two barriers put its size here.
      if (root != 0) return fmt::format("transfer of {} bytes from rank {}", bytes, root);
      return bytes == 0 ? "barrier" : fmt::format("transfer of {} bytes", bytes);
    case CollectiveKind::broadcast:
      return fmt::format("broadcast of {} bytes from rank {}", bytes, root);
    case CollectiveKind::fcollect: return fmt::format("fcollect of {} bytes", bytes);
    case CollectiveKind::alltoall: return fmt::format("alltoall of {} bytes", bytes);
    case CollectiveKind::allreduce: return reduction("reduction");
    case CollectiveKind::reducescatter: return reduction("reducescatter");
    case CollectiveKind::allocate:
      // The root's place holds the alignment's width in bits, or 0 for a registered buffer.
      if (root == 1) return fmt::format("allocation of {} bytes", bytes);
      if (root == 0) return fmt::format("registration of {} bytes", bytes);
      return fmt::format("allocation of {} bytes aligned to {}", bytes,
                         uint64_t{1} << (root - 1) % 64);
    case CollectiveKind::free:
      return fmt::format(fmt::runtime(root == 0 ? "free of allocation {}"
                                                : "release of the buffer at heap offset {}"),
                         bytes);
    case CollectiveKind::reallocate:
      return fmt::format(
          fmt::runtime(root == 0 ? "reallocation to {} bytes" : "reallocation of allocation {}"),
          bytes);
    case CollectiveKind::split: return format_split(root, bytes);
    case CollectiveKind::finalize: return "finalize";
  }
  return "collective";
}

std::string format_fault(const JobView& job, const Fault& fault) {
  const std::string who = fmt::format("block {}, thread {} of a kernel", fault.block, fault.thread);
  const auto mistake = [&](const std::string& what) {
    return fmt::format("PE {}: {}: {}", job.my_pe(), who, what);
  };
  const auto* const address = reinterpret_cast<const void*>(fault.value);
  const auto collective = static_cast<CollectiveKind>(fault.value);
  switch (fault.kind) {
    case FaultKind::global_exit:
      return fmt::format("PE {} called nvshmem_global_exit({}) in {}", job.my_pe(), fault.value,
                         who);
    case FaultKind::bad_pe:
      return mistake(
          fmt::format("there is no PE {}; this job has PEs 0 to {}", fault.value, job.n_pes() - 1));
    case FaultKind::bad_team:
      return mistake(fmt::format(
          "this PE is in no team {}; it was never made or has been destroyed", fault.value));
    case FaultKind::bad_root:
      return mistake(fmt::format("the root is {}; give a rank in the team", fault.value));
    case FaultKind::bad_range:
      return mistake(
          job.range_mistake(address, fault.bytes)
              .value_or(fmt::format(
                  "{} is not a symmetric address; pass memory from nvshmem_malloc", address)));
    case FaultKind::misaligned:
      return mistake(fmt::format("{} is not aligned to its size; pass a multiple of {}", address,
                                 fault.bytes));
    case FaultKind::team_in_use:
      return mistake(
          fmt::format("another thread, warp or block of this PE is in a collective of team {}; "
                      "give each a team of its own",
                      fault.value));
    case FaultKind::not_symmetric:
      return mistake(
          fmt::format("a collective's {} is not symmetric; pass memory from nvshmem_malloc",
                      Collective{collective}.reduces() ? "dest or source" : "dest"));
    case FaultKind::overlap: return mistake("a collective's " + overlap_mistake(collective));
    default:
      return mistake(
          fmt::format("{} is not a valid comparison or signal operation; pass an NVSHMEM_CMP_ or "
                      "NVSHMEM_SIGNAL_ constant",
                      fault.value));
  }
}

}  // namespace oneside
