#include "collectives/overlap.hpp"

#include <algorithm>

#include "platform/error.hpp"

namespace oneside {

void fail_overlap(CollectiveKind kind) {
  throw Error(Errc::invalid_argument, overlap_mistake(kind));
}

std::string overlap_mistake(CollectiveKind kind) {
  const std::string apart = "dest and source overlap; pass buffers that lie apart";
  switch (kind) {
    case CollectiveKind::alltoall: return apart + ", since an alltoall cannot run in place";
    case CollectiveKind::fcollect: return apart + ", or this PE's own block of dest as source";
    case CollectiveKind::reducescatter:
      return apart + ", or the first or this PE's own block of source as dest";
    default: return apart + ", or the same one twice";
  }
}

bool elements_overlap(const Strided& s) {
  const auto width = static_cast<int64_t>(s.width);
  const auto last = static_cast<int64_t>(s.count) - 1;
  // From the lowest element of each buffer on, in bytes from the dest's.
  const int64_t to_step = std::abs(s.to_stride) * width;
  const int64_t from_step = std::abs(s.from_stride) * width;
  const int64_t first = static_cast<int64_t>(address_of(s.from) - address_of(s.to)) +
                        (s.to_stride < 0 ? last * to_step : 0) -
                        (s.from_stride < 0 ? last * from_step : 0);
  if (first >= last * to_step + width || first + last * from_step + width <= 0) return false;
  for (int64_t i = 0; i <= last; ++i) {
    const int64_t end = first + i * from_step + width;
    if (end <= 0) continue;
    const int64_t nearest = std::min((end - 1) / to_step, last);
    if (nearest * to_step + width > end - width) return true;
  }
  return false;
}

}  // namespace oneside
