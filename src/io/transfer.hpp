#pragma once

#include <memory>
#include <optional>

#include "io/cache_probe.hpp"
#include "io/failure.hpp"
#include "io/memory.hpp"
#include "platform/buffer_pool.hpp"

namespace oneside::io {

/// Any size, offset and alignment.
struct Request {
  std::shared_ptr<File> file;
  Direction direction;
  BufferRef memory;
  size_t bytes;
  size_t offset;  ///< In the file.
  /// A write goes past the page cache even if the file was not opened so.
  bool bypass_cache = false;
};

struct IoResult {
  size_t bytes = 0;  ///< Fewer than were asked for only if a read met the end of the file.
  std::optional<Failure> failure{};
  bool cancelled = false;
};

/// A transfer is cut at multiples of this in the file, or of kBounceBytes if that still gives every
/// thread a piece. No folio of the page cache is larger, so pieces never share one.
inline constexpr size_t kSmallPieceBytes = 2 * MiB;

/// A request in pieces, which threads may carry out in any order.
class Transfer {
 public:
  explicit Transfer(Request request);

  /// The request's, less what lies past the end of the file.
  size_t bytes() const { return request_.bytes; }
  /// At least one.
  size_t pieces() const;
  /// If the file ends within this piece, returns the bytes of the whole transfer before that.
  /// The buffers of `pool` have kBounceBytes.
  std::optional<size_t> move_piece(size_t index, BufferPool& pool) const;

 private:
  IoMode mode_for(size_t offset, size_t bytes) const;
  size_t read(const BufferRef& to, size_t bytes, size_t offset, BufferPool& pool) const;
  void write(const BufferRef& from, size_t bytes, size_t offset, BufferPool& pool) const;

  Request request_;
  size_t piece_bytes_;
  std::optional<CacheProbe> probe_;
};

}  // namespace oneside::io
