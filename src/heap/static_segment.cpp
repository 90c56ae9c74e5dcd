#include "heap/static_segment.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "heap/agreement.hpp"
#include "heap/core_dump.hpp"
#include "heap/write_pause.hpp"
#include "platform/log.hpp"
#include "platform/units.hpp"

// While the variables are read-only or half moved, this file makes bare system calls and its own
// copies: an allocator or a sanitizer that wraps the C library may keep its state among them.

namespace oneside {
namespace {

using Part = ProgramImage::Part;

/// The shared file that the variables are in.
struct Home {
  ProgramImage image;
  Descriptor file;
  off_t offset;
  ino_t inode;
};

/// Null while they are private. It is never destroyed: exit handlers may fork.
Home* home = nullptr;

ino_t inode_of(const Descriptor& file) {
  struct stat status {};
  return ::fstat(file.get(), &status) == 0 ? status.st_ino : 0;
}

/// Tells, without touching them, which pages of the variables can hold anything but zeros. If the
/// kernel will not say, all can. Ask in the order of the addresses.
class UsedPages {
 public:
  UsedPages()
      : page_(page_size()),
        // The program may have closed the descriptor, and its number may be another file's now.
        home_is_open_(home != nullptr && inode_of(home->file) == home->inode),
        page_map_(home == nullptr ? ::open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC) : -1) {}

  size_t page() const { return page_; }

  bool includes(const Part& part, size_t at) {
    if (home != nullptr) return !home_is_open_ || is_in_file(part.begin + at);
    return at < part.loaded_bytes || was_touched(part.begin + at);
  }

 private:
  bool is_in_file(const char* address) {
    const off_t offset = home->offset + (address - home->image.variables_begin());
    if (offset > next_data_) {
      next_data_ = ::syscall(SYS_lseek, home->file.get(), offset, SEEK_DATA);
      if (next_data_ < 0) next_data_ = errno == ENXIO ? INT64_MAX : offset;
    }
    return offset == next_data_;
  }

  bool was_touched(const char* address) {
    constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
    const size_t number = reinterpret_cast<uintptr_t>(address) / page_;
    if (number - first_entry_ >= entries_.size()) {
      first_entry_ = number;
      entries_.fill(kPresentOrSwapped);
      ::syscall(SYS_pread64, page_map_.get(), entries_.data(), sizeof entries_,
                number * sizeof entries_[0]);
    }
    return (entries_[number - first_entry_] & kPresentOrSwapped) != 0;
  }

  size_t page_;
  bool home_is_open_;
  off_t next_data_ = -1;
  Descriptor page_map_;
  size_t first_entry_ = SIZE_MAX / 2;
  std::array<uint64_t, 512> entries_{};
};

/// `to` holds zeros, and takes memory only where it is written. The pages hold the red zones that a
/// sanitizer puts between variables, so it must not watch.
[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] void copy_words(char* to, const char* from,
                                                                      size_t bytes) {
  using Word [[gnu::may_alias]] = uint64_t;
  for (size_t i = 0; i < bytes / sizeof(Word); ++i) {
    if (const Word word = reinterpret_cast<const Word*>(from)[i])
      reinterpret_cast<Word*>(to)[i] = word;
  }
}

[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] void copy_part(char* to, const Part& part,
                                                                     UsedPages& used) {
  for (size_t at = 0; at < part.bytes; at += used.page()) {
    if (used.includes(part, at)) copy_words(to + at, part.begin + at, used.page());
  }
}

/// Returns 0 or an errno.
int move_part(const Part& part, char* to, int file, off_t offset, UsedPages& used) {
  if (::syscall(SYS_mprotect, part.begin, part.bytes, part.protection & ~PROT_WRITE) != 0) {
    return errno;
  }
  copy_part(to, part, used);
  if (::syscall(SYS_mmap, part.begin, part.bytes, part.protection,
                MAP_SHARED | MAP_FIXED | MAP_NORESERVE, file, offset) != -1) {
    return 0;
  }
  const int error = errno;
  ::syscall(SYS_mprotect, part.begin, part.bytes, part.protection);
  return error;
}

/// Leaves every run of at least `least_bytes` that was never touched out of a core file.
void mark_for_core(size_t least_bytes) {
  if (home == nullptr || inode_of(home->file) != home->inode) return;
  for (const Part& part : home->image.variables()) {
    leave_holes_out_of_core({part.begin, part.bytes}, home->file.get(),
                            home->offset + (part.begin - home->image.variables_begin()),
                            least_bytes);
  }
}

/// Fewer bytes of variables all go in a core file.
constexpr size_t kLeastSparseBytes = 16 * MiB;

void move_home(const ProgramImage& image, const SharedSegment& segment, bool had_threads) {
  Descriptor file(::fcntl(segment.file().get(), F_DUPFD_CLOEXEC, 0));
  if (!file) fail_errno("keep the static variables' shared memory open");
  const auto offset = static_cast<off_t>(segment.offset());
  const bool is_large = image.variables_bytes() >= kLeastSparseBytes;
  // Before the pause, whose handler of SIGSEGV may stay.
  if (is_large) call_before_core([] { mark_for_core(1); });
  UsedPages used;
  int error = 0;
  {
    const WritePause pause(image.variables_begin(), image.variables_bytes(), had_threads);
    for (const Part& part : image.variables()) {
      const ptrdiff_t at = part.begin - image.variables_begin();
      if (error == 0)
        error = move_part(part, segment.own().local + at, file.get(), offset + at, used);
    }
  }
  errno = error;
  if (error != 0) fail_errno("share the program's static variables");
  if (home != nullptr && inode_of(home->file) != home->inode) home->file.release();
  const ino_t inode = inode_of(file);
  delete std::exchange(home, new Home{image, std::move(file), offset, inode});
  // This serves if the program handles the signal itself. Each run costs a mapping.
  if (is_large) mark_for_core(std::max(MiB, image.variables_bytes() / 1024));
}

// The child's copy is made before the fork, since the parent goes on writing after it.

thread_local void* copy_for_child = MAP_FAILED;

void before_fork() {
  if (home == nullptr) return;
  const ProgramImage& image = home->image;
  copy_for_child = ::mmap(nullptr, image.variables_bytes(), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (copy_for_child == MAP_FAILED) return;
  UsedPages used;
  for (const Part& part : image.variables()) {
    copy_part(static_cast<char*>(copy_for_child) + (part.begin - image.variables_begin()), part,
              used);
  }
}

void after_fork_in_parent() {
  if (copy_for_child == MAP_FAILED) return;
  ::munmap(std::exchange(copy_for_child, MAP_FAILED), home->image.variables_bytes());
}

void after_fork_in_child() {
  if (home == nullptr) return;
  void* const copy = std::exchange(copy_for_child, MAP_FAILED);
  for (const Part& part : home->image.variables()) {
    if (copy == MAP_FAILED ||
        ::syscall(SYS_mremap,
                  static_cast<char*>(copy) + (part.begin - home->image.variables_begin()),
                  part.bytes, part.bytes, MREMAP_MAYMOVE | MREMAP_FIXED, part.begin) == -1) {
      say("a forked child has no memory for its own static variables; raise `ulimit -v`");
      std::_Exit(1);
    }
    ::syscall(SYS_mprotect, part.begin, part.bytes, part.protection);
  }
  if (inode_of(home->file) == home->inode) home->file = {};
  home = nullptr;
}

// Handlers that are registered first run nearest to the fork, so the program's own see the child's
// variables in the child.
[[gnu::constructor]] void watch_forks() {
  ::pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/// Copies of one build are known by its ID. Builds of one source in different directories are not.
bool all_run_one_program(Bootstrap& bootstrap) {
  const auto is_common = [&](uint64_t mine) {
    const uint64_t least = bootstrap.least(mine);
    return bootstrap.most(mine) == least && least != 0;
  };
  return bootstrap.n_pes() == 1 || is_common(hash_of_build_id()) || is_common(hash_of_program());
}

}  // namespace

StaticVariables::StaticVariables(Bootstrap& bootstrap, bool had_threads)
    : bytes_(all_run_one_program(bootstrap) ? image_.variables_bytes() : 0),
      segment_(bootstrap, "oneside-statics", bytes_ != 0 ? bytes_ + image_.relocated().bytes : 1) {
  // This also keeps a quick PE from writing to a slot before its owner has filled it.
  all_or_none(bootstrap, [&] {
    if (bytes_ == 0) return;
    const Part& relocated = image_.relocated();
    copy_words(segment_.own().local + bytes_, relocated.begin, relocated.bytes);
    move_home(image_, segment_, had_threads);
  });
}

char* StaticVariables::copy_of_constant(const void* address) const {
  const Part& relocated = image_.relocated();
  const size_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(relocated.begin);
  return offset < relocated.bytes ? segment_.own().local + bytes_ + offset : nullptr;
}

}  // namespace oneside
