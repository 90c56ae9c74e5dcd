#include "runtime/check/bounds.hpp"

#include <fmt/core.h>

#include "runtime/job.hpp"

namespace oneside {

std::optional<std::string> range_mistake(const Job& job, const void* address, size_t bytes) {
  const std::optional<Job::Copy> copy = job.copy_at(job.heap_start(), address);
  if (!copy || bytes == 0) return std::nullopt;
  const char* const local = job.heap_start().local + copy->offset;
  const std::optional<Allocation> nearest = job.heap().at_or_below(local);
  const size_t into = nearest ? local - nearest->address : 0;
  if (nearest && !nearest->freed && into < nearest->bytes && bytes <= nearest->bytes - into) {
    return std::nullopt;
  }
  if (copy->offset >= job.heap().size() && job.find(local, 1).local != nullptr) {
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

}  // namespace oneside
