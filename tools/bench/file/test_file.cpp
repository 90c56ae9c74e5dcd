#include "bench/file/test_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "io/cache_probe.hpp"
#include "io/failure.hpp"
#include "platform/first_failure.hpp"

namespace oneside::bench {
namespace {

bool is_directory(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_directory(path, missing);
}

/// What every PE can hold with half of its device's memory to spare.
size_t max_bytes(const std::vector<Device>& devices) {
  size_t most = SIZE_MAX;
  for (const Device& device : devices) {
    most =
        std::min(most, device.memory / 2 / std::ranges::count(devices, device.bus, &Device::bus));
  }
  return most / MiB * MiB;
}

}  // namespace

TestFile::TestFile(const Job& job, const Plan& plan, const std::vector<Device>& devices)
    : job_(job),
      given_(plan.file.value_or(".")),
      path_(given_),
      scratch_(job.gather(int{is_directory(given_)})[0]) {
  size_t present = SIZE_MAX;
  const auto failure = io::failure_of([&] {
    if (scratch_) {
      io::checked(::access(given_.c_str(), W_OK), "write in " + given_);
    } else {
      present = io::File::open(given_, O_RDONLY)->size().value_or(0);
    }
  });
  const auto first =
      first_failure(job.pe(), failure ? std::optional(failure->number()) : std::nullopt,
                    [&](uint64_t word) { return std::ranges::max(job.gather(word)); });
  if (first) {
    fail(Errc::invalid_argument,
         "PE {} cannot use {}: {}; give a file to read or a directory to write in", first->rank,
         given_, std::generic_category().message(first->code));
  }
  const size_t usual = std::min(max_bytes(devices), job.on_gpu() ? 4 * GiB : GiB);
  bytes_ = std::min(plan.file_bytes.value_or(usual), std::ranges::min(job.gather(present)));
  if (bytes_ < MiB) {
    fail(Errc::invalid_argument, "{} is too little to time; give a file and a --size of 1M or more",
         format_size(bytes_));
  }
  if (scratch_) path_ = fmt::format("{}/oneside-bench-{}", given_, job.gather(::getpid())[0]);
}

TestFile::~TestFile() {
  if (scratch_ && job_.pe() == 0) ::unlink(path_.c_str());
}

std::string TestFile::description() const {
  return scratch_
             ? "a scratch file in " + std::filesystem::absolute(given_).lexically_normal().string()
             : given_;
}

void TestFile::open() {
  file_ = io::File::open(path_, O_RDONLY);
  // On a network, a file that loses its name is lost to the other nodes.
  const bool keeps_name = std::ranges::max(job_.gather(int{file_->is_remote()})) != 0;
  if (!scratch_ || keeps_name) return;
  if (job_.pe() == 0) ::unlink(path_.c_str());
  path_ = fmt::format("/proc/self/fd/{}", file_->descriptor());
}

bool TestFile::make_cold() const {
  ::fdatasync(file_->descriptor());  // Only clean pages can be dropped.
  ::posix_fadvise(file_->descriptor(), 0, 0, POSIX_FADV_DONTNEED);
  job_.barrier();
  const bool cold = io::CacheProbe(*file_, 0, bytes_).is_cold(0, bytes_);
  return std::ranges::min(job_.gather(int{cold})) != 0;
}

}  // namespace oneside::bench
