#include "io/transfer.hpp"

#include <algorithm>

#include "io/limits.hpp"

namespace oneside::io {
namespace {

/// A smaller read follows its descriptor: asking would cost too much, and read-ahead may help it.
constexpr size_t kMinProbed = MiB;

size_t into_page(const char* address) { return reinterpret_cast<size_t>(address) % page_size(); }

}  // namespace

Transfer::Transfer(Request request)
    : request_(std::move(request)),
      piece_bytes_(request_.bytes >= limits().threads * kBounceBytes ? kBounceBytes
                                                                     : kSmallPieceBytes) {
  File& file = *request_.file;
  file.require_access(request_.direction);
  if (request_.direction == Direction::write) return;
  const std::optional<size_t> size = file.size();
  if (!size) return;
  request_.bytes = std::min(request_.bytes, *size - std::min(*size, request_.offset));
  // On a network file system, O_DIRECT is how a program asks to see what other nodes wrote.
  const auto may_choose = [&] {
    return file.mode() == IoMode::buffered || (!file.is_remote() && file.has_alternate());
  };
  if (request_.bytes >= kMinProbed && limits().bypass_cache && may_choose()) {
    probe_.emplace(file, request_.offset, request_.bytes);
  }
}

size_t Transfer::pieces() const {
  if (request_.bytes == 0) return 1;
  return round_up(request_.offset % piece_bytes_ + request_.bytes, piece_bytes_) / piece_bytes_;
}

std::optional<size_t> Transfer::move_piece(size_t index, BufferPool& pool) const {
  const size_t boundary = (request_.offset / piece_bytes_ + index) * piece_bytes_;
  const size_t offset = std::max(boundary, request_.offset);
  const size_t bytes = std::min(boundary + piece_bytes_, request_.offset + request_.bytes) - offset;
  const size_t before = offset - request_.offset;
  if (bytes == 0) return std::nullopt;
  if (request_.direction == Direction::write) {
    write(request_.memory + before, bytes, offset, pool);
    return std::nullopt;
  }
  const size_t got = read(request_.memory + before, bytes, offset, pool);
  return got < bytes ? std::optional(before + got) : std::nullopt;
}

IoMode Transfer::mode_for(size_t offset, size_t bytes) const {
  if (probe_) return probe_->is_cold(offset, bytes) ? IoMode::direct : IoMode::buffered;
  return request_.bypass_cache ? IoMode::direct : request_.file->mode();
}

size_t Transfer::read(const BufferRef& to, size_t bytes, size_t offset, BufferPool& pool) const {
  File& file = *request_.file;
  const IoMode mode = mode_for(offset, bytes);
  const size_t unit = mode == IoMode::direct ? page_size() : 1;
  const size_t skip = offset % unit;
  if (!to.on_gpu() && skip == 0 && bytes % unit == 0 && into_page(to.address) % unit == 0) {
    return file.read(to.address, bytes, offset, mode);
  }
  const BufferPool::Lease lease = pool.acquire();
  const size_t end = file.read(lease.get(), round_up(skip + bytes, unit), offset - skip, mode);
  const size_t got = std::clamp(end, skip, skip + bytes) - skip;
  if (got != 0) copy_out({lease.get(), kBounceBytes}, skip, to, got);
  return got;
}

void Transfer::write(const BufferRef& from, size_t bytes, size_t offset, BufferPool& pool) const {
  File& file = *request_.file;
  const IoMode mode = mode_for(offset, bytes);
  const size_t skip = offset % page_size();
  if (!from.on_gpu() && (mode == IoMode::buffered || into_page(from.address) == skip)) {
    return file.write(from.address, bytes, offset, mode);
  }
  const BufferPool::Lease lease = pool.acquire();
  copy_in({lease.get(), kBounceBytes}, skip, from, bytes);
  file.write(lease.get() + skip, bytes, offset, mode);
}

}  // namespace oneside::io
