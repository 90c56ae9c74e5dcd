#include "heap/shared_segment.hpp"

#include "heap/agreement.hpp"
#include "platform/units.hpp"

namespace oneside {

SharedSegment::SharedSegment(Bootstrap& bootstrap, const char* label, size_t slot_bytes,
                             size_t alignment)
    : stride_(round_up(slot_bytes, page_size())), offset_(bootstrap.island().rank() * stride_) {
  const size_t bytes = stride_ * bootstrap.island().size();
  all_or_none(bootstrap, [&] {
    if (bootstrap.island().rank() == 0) file_ = create_memory_file(label, bytes);
  });
  file_ = bootstrap.island().broadcast(file_);
  all_or_none(bootstrap, [&] { mapping_ = Mapping(file_, bytes, alignment); });
}

}  // namespace oneside
