#include "bench/file/read_methods.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <thread>

#include "io/memory.hpp"
#include "platform/error.hpp"

#if ONESIDE_WITH_CUDA
#include "bench/kernels.hpp"
#endif

namespace oneside::bench {
namespace {

constexpr size_t kPlainBytes = 64 * MiB;

void require(CUfileError_t status, const char* call) {
  if (status.err != CU_FILE_SUCCESS) fail(Errc::system, "{}: {}", call, CUFILE_ERRSTR(status.err));
}

/// Bytes a second, with `threads` that each read blocks of their share of `memory`.
double direct_rate(int descriptor, io::BounceBuffer memory, size_t threads, size_t begin,
                   size_t end) {
  const size_t block = memory.bytes / threads;
  std::atomic<size_t> next = begin;
  std::atomic<size_t> moved = 0;
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> readers;
    readers.reserve(threads);
    for (size_t i = 0; i < threads; ++i) {
      readers.emplace_back([&, to = memory.begin + i * block] {
        for (size_t at = 0; (at = next.fetch_add(block)) < end;) {
          moved += std::max<ssize_t>(0, ::pread(descriptor, to, std::min(block, end - at), at));
        }
      });
    }
  }
  return moved / Seconds(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

ReadMethods::ReadMethods(const Job& job, io::File& file, char* buffer, size_t bytes)
    : job_(job),
      file_(file),
      buffer_(buffer),
      bytes_(bytes),
      pageable_(job.on_gpu() ? kPlainBytes : 0) {
  CUfileDescr_t description{CU_FILE_HANDLE_TYPE_OPAQUE_FD, {file.descriptor()}, nullptr};
  require(cuFileHandleRegister(&handle_, &description), "cuFileHandleRegister");
#if ONESIDE_WITH_CUDA
  if (!job.on_gpu()) return;
  check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "make a stream");
  require(cuFileStreamRegister(stream_, 0), "cuFileStreamRegister");
#endif
}

ReadMethods::~ReadMethods() {
  cuFileStreamDeregister(stream_);
  cuFileHandleDeregister(handle_);
#if ONESIDE_WITH_CUDA
  if (stream_ != nullptr) cudaStreamDestroy(stream_);
#endif
}

void ReadMethods::require_all(ssize_t result, const char* call) const {
  if (result == -1) fail_errno(fmt::format("read the file with {}", call));
  if (result < 0) fail(Errc::system, "{}: {}", call, CUFILE_ERRSTR(result));
  if (static_cast<size_t>(result) != bytes_) {
    fail(Errc::system, "{} gave {} bytes of {}; has the file changed?", call, result, bytes_);
  }
}

void ReadMethods::read_and_copy() {
  size_t got = 0;
  for (size_t at = 0; at < bytes_; at += kPlainBytes) {
    const size_t bytes = std::min(kPlainBytes, bytes_ - at);
    char* const to = job_.on_gpu() ? pageable_.data() : buffer_ + at;
    got += file_.read(to, bytes, at, io::IoMode::buffered);
    if (job_.on_gpu()) job_.backend().copy(buffer_ + at, to, bytes);
  }
  require_all(got, "read");
}

void ReadMethods::read_blocking() const {
  require_all(cuFileRead(handle_, buffer_, bytes_, 0, 0), "cuFileRead");
}

void ReadMethods::read_in_batch() const {
  constexpr unsigned kRequests = 128;
  const size_t each = round_up(bytes_, kRequests) / kRequests;
  std::vector<CUfileIOParams_t> requests;
  for (size_t at = 0; at < bytes_; at += each) {
    const auto offset = static_cast<off_t>(at);
    requests.push_back({CUFILE_BATCH,
                        {{buffer_, offset, offset, std::min(each, bytes_ - at)}},
                        handle_,
                        CUFILE_READ,
                        nullptr});
  }
  unsigned count = requests.size();
  std::vector<CUfileIOEvents_t> events(count);
  CUfileBatchHandle_t batch = nullptr;
  require(cuFileBatchIOSetUp(&batch, count), "cuFileBatchIOSetUp");
  require(cuFileBatchIOSubmit(batch, count, requests.data(), 0), "cuFileBatchIOSubmit");
  require(cuFileBatchIOGetStatus(batch, count, &count, events.data(), nullptr),
          "cuFileBatchIOGetStatus");
  cuFileBatchIODestroy(batch);
  size_t got = 0;
  for (const CUfileIOEvents_t& event : events)
    got += event.status == CUFILE_COMPLETE ? event.ret : 0;
  require_all(got, "a batch");
}

void ReadMethods::read_on_stream() const {
  size_t bytes = bytes_;
  off_t offset = 0;
  ssize_t result = 0;
  require(cuFileReadAsync(handle_, buffer_, &bytes, &offset, &offset, &result, stream_),
          "cuFileReadAsync");
#if ONESIDE_WITH_CUDA
  if (stream_ != nullptr) check(cudaStreamSynchronize(stream_), "finish the read on the stream");
#endif
  errno = EIO;  // The true one is another thread's.
  require_all(result, "cuFileReadAsync");
}

std::optional<double> best_direct_time(io::File& file, size_t bytes) {
  const int descriptor = file.descriptor_for(io::IoMode::direct);
  if (descriptor == file.descriptor()) return std::nullopt;
  const io::BounceMemory memory(64 * MiB);
  std::memset(memory.whole().begin, 0, memory.whole().bytes);
  const size_t third = io::page_start(bytes / 3);
  double best = 0;
  for (size_t begin = 0; const size_t threads : {4, 16, 64}) {
    best = std::max(best, direct_rate(descriptor, memory.whole(), threads, begin, begin + third));
    begin += third;
  }
  return best > 0 ? std::optional(bytes / best) : std::nullopt;
}

}  // namespace oneside::bench
