#include "platform/mapping.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdint>

#include "platform/error.hpp"
#include "platform/units.hpp"

namespace oneside {

size_t page_size() { return static_cast<size_t>(::sysconf(_SC_PAGESIZE)); }

Descriptor create_memory_file(const char* label, size_t bytes) {
  // Past this limit, ftruncate would kill the process with SIGXFSZ.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {
    fail(Errc::no_memory, "shared memory of {} exceeds the file size limit; raise `ulimit -f`",
         format_size(bytes));
  }
  Descriptor file(::memfd_create(label, MFD_CLOEXEC));
  if (!file) fail_errno("create shared memory");
  if (::ftruncate(file.get(), static_cast<off_t>(bytes)) != 0) fail_errno("size shared memory");
  return file;
}

Mapping::Mapping(const Descriptor& file, size_t bytes, size_t alignment) {
  bytes = round_up(bytes, page_size());
  const size_t slack = std::max(alignment, page_size()) - page_size();
  void* const room =
      ::mmap(nullptr, bytes + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (room == MAP_FAILED) fail_errno(fmt::format("reserve {} of addresses", format_size(bytes)));
  const auto start = reinterpret_cast<uintptr_t>(room);
  const size_t before = round_up(start, alignment) - start;
  char* const data = static_cast<char*>(room) + before;
  if (::mmap(data, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_NORESERVE,
             file.get(), 0) == MAP_FAILED) {
    ::munmap(room, bytes + slack);
    fail_errno("map shared memory");
  }
  if (before != 0) ::munmap(room, before);
  if (before != slack) ::munmap(data + bytes, slack - before);
  // A core dump would touch, and so allocate, every page of a sparse file.
  ::madvise(data, bytes, MADV_DONTDUMP);
  data_ = data;
  size_ = bytes;
}

Mapping::~Mapping() {
  if (data_ != nullptr) ::munmap(data_, size_);
}

}  // namespace oneside
