#include "doctor/files.hpp"

#include <fcntl.h>
#define ZLIB_CONST
#include <zlib.h>

#include <cstring>
#include <filesystem>

#include "doctor/format.hpp"
#include "io/atomic_file.hpp"
#include "io/failure.hpp"
#include "platform/descriptor.hpp"
#include "platform/error.hpp"
#include "platform/units.hpp"

namespace oneside::doctor {
namespace {

namespace fs = std::filesystem;

constexpr int kGzipWindow = MAX_WBITS + 16;

z_stream stream_between(const std::string& from, std::string& to) {
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(from.data());
  stream.avail_in = from.size();
  stream.next_out = reinterpret_cast<Bytef*>(to.data());
  stream.avail_out = to.size();
  return stream;
}

std::string gzipped(const std::string& text) {
  std::string bytes(::compressBound(text.size()) + 32, '\0');
  z_stream stream = stream_between(text, bytes);
  deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY);
  const int result = ::deflate(&stream, Z_FINISH);
  ::deflateEnd(&stream);
  if (result != Z_STREAM_END)
    fail(Errc::no_memory, "cannot compress the output: {}", ::zError(result));
  bytes.resize(stream.total_out);
  return bytes;
}

void write_all(int file, std::string_view rest) {
  while (!rest.empty()) {
    const ssize_t written = io::checked(::write(file, rest.data(), rest.size()), "write");
    if (written == 0) throw io::Failure::of_system(ENOSPC, "write");
    rest.remove_prefix(written);
  }
}

void write_file(const std::string& path, const std::string& bytes) {
  if (path == "-" || path == "/dev/stdout") return write_all(STDOUT_FILENO, bytes);
  std::error_code error;
  if (const auto status = fs::status(path, error);
      fs::exists(status) && !fs::is_regular_file(status)) {
    const Descriptor special(io::checked(::open(path.c_str(), O_WRONLY | O_CLOEXEC), "open"));
    return write_all(special.get(), bytes);
  }
  io::AtomicFile file(path, bytes.size());
  write_all(file.descriptor(), bytes);
  file.commit();
}

}  // namespace

std::string decompressed(const std::string& bytes, size_t limit) {
  if (!bytes.starts_with("\x1f\x8b")) return bytes;
  std::string text(limit + 1, '\0');
  z_stream stream = stream_between(bytes, text);
  int result = inflateInit2(&stream, kGzipWindow);
  while (result == Z_OK) {
    result = ::inflate(&stream, Z_NO_FLUSH);
    const bool another_member = stream.avail_in > 0 && *stream.next_in == 0x1f;
    if (result == Z_STREAM_END && another_member) result = ::inflateReset(&stream);
  }
  ::inflateEnd(&stream);
  if (stream.avail_out == 0) {
    fail(Errc::invalid_argument, "decompresses to more than {}", format_size(limit));
  }
  if (result != Z_STREAM_END) {
    fail(Errc::invalid_argument, "is a {} gzip file; copy it again",
         result == Z_BUF_ERROR ? "truncated" : "damaged");
  }
  text.resize(text.size() - stream.avail_out);
  return text;
}

std::string read_input(const std::string& path, size_t limit) {
  // Opening a pipe that nobody writes to must not wait; reading one that has a writer must.
  const Descriptor file(path == "-" ? ::dup(STDIN_FILENO)
                                    : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file) ::fcntl(file.get(), F_SETFL, 0);
  std::string bytes;
  char block[64 * KiB];
  for (ssize_t got = 0; (got = file ? ::read(file.get(), block, sizeof block) : -1) != 0;) {
    if (got < 0) fail(Errc::invalid_argument, "cannot be read: {}", std::strerror(errno));
    bytes.append(block, got);
    if (bytes.size() > limit) {
      fail(Errc::invalid_argument, "is larger than {}, so it is not the right file",
           format_size(limit));
    }
  }
  return decompressed(bytes, limit);
}

void write_output(const std::string& path, const std::string& content) {
  const std::string bytes = path.ends_with(".gz") ? gzipped(content) : content;
  if (const auto failure = io::failure_of([&] { write_file(path, bytes); })) {
    fail(Errc::invalid_argument, "cannot write {}: {}",
         path == "-" ? "the output" : printable(path), std::strerror(failure->number()));
  }
}

}  // namespace oneside::doctor
