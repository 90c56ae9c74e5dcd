#include "io/cache_probe.hpp"

#include <sys/mman.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <vector>

#include "platform/units.hpp"

namespace oneside::io {
namespace {

char* view_of(const File& file, size_t offset, size_t bytes) {
  void* const view = ::mmap(nullptr, bytes, PROT_NONE, MAP_SHARED, file.descriptor(), offset);
  return view == MAP_FAILED ? nullptr : static_cast<char*>(view);
}

/// To a process that could not write the file, mincore calls every page cached, even one past the
/// end.
bool mincore_is_reliable(const File& file) {
  char* const view = view_of(file, round_up(file.size().value_or(0), GiB) + GiB, 1);
  if (view == nullptr) return false;
  unsigned char cached = 1;
  ::mincore(view, 1, &cached);
  ::munmap(view, 1);
  return (cached & 1) == 0;
}

}  // namespace

CacheProbe::CacheProbe(File& file, size_t offset, size_t bytes)
    : file_(file), first_(page_start(offset)), length_(offset + bytes - first_) {
  if (mincore_is_reliable(file)) view_ = view_of(file, first_, length_);
}

CacheProbe::~CacheProbe() {
  if (view_ != nullptr) ::munmap(view_, length_);
}

bool CacheProbe::is_cold(size_t offset, size_t bytes) const {
  if (view_ == nullptr) return sample_is_cold(offset, bytes);
  const size_t first = page_start(offset);
  const size_t length = offset + bytes - first;
  std::vector<unsigned char> pages(round_up(length, page_size()) / page_size());
  if (::mincore(view_ + (first - first_), length, pages.data()) != 0) return false;
  const size_t cached = std::ranges::count_if(pages, [](unsigned char page) { return page & 1; });
  return 2 * cached < pages.size();
}

bool CacheProbe::sample_is_cold(size_t offset, size_t bytes) const {
  // A miss brings its page in, so each sample is from another place.
  const size_t place = std::chrono::steady_clock::now().time_since_epoch().count() * 4099U;
  char byte = 0;
  const iovec one{&byte, 1};
  const int descriptor = file_.descriptor_for(IoMode::buffered);
  return ::preadv2(descriptor, &one, 1, offset + place % bytes, RWF_NOWAIT) < 0 && errno == EAGAIN;
}

}  // namespace oneside::io
