#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "gpu.hpp"

namespace soft_nic {

/// A protection domain. Its members share it, so it is in use while it has other owners.
struct Domain {};

/// Counts the pages of a range against the limit of locked memory, or throws Refusal.
class LockedPages {
 public:
  LockedPages(uint64_t address, uint64_t bytes);
  LockedPages(const LockedPages&) = delete;
  LockedPages& operator=(const LockedPages&) = delete;
  ~LockedPages();

 private:
  uint64_t bytes_;
};

/// Checked memory, of the host or a GPU. An aligned word is read and written whole, and once.
struct Span {
  uint64_t address = 0;
  Gpu* gpu = nullptr;
  bool relaxed = false;  ///< Writes to it may pass earlier ones.

  /// At most a packet's bytes. Both throw Fault if the GPU does not answer.
  void read(uint64_t offset, char* to, size_t bytes) const;
  void write(uint64_t offset, std::string_view data) const;
};

struct Region {
  std::shared_ptr<Domain> domain;
  uint64_t iova = 0;
  uint64_t length = 0;
  unsigned access = 0;
  Span start{};
  std::shared_ptr<void> hold{};  ///< Its locked pages, or its mapping of a DMA-BUF.
};

/// Both complete a region of which the first four fields are given, or throw Refusal.
Region pin_memory(Region region, uint64_t address);
Region pin_dma_buf(Region region, int fd, uint64_t offset);

struct Segment {
  uint64_t address = 0;
  uint32_t key = 0;
  uint32_t length = 0;
};

uint64_t total_length(const std::vector<Segment>& segments);

/// A process's regions. As on mlx5, one key is both lkey and rkey.
class Keys {
 public:
  /// Processes get different keys, so that one used on the wrong peer fails.
  explicit Keys(uint32_t process) : process_(process) {}

  uint32_t add(Region region);
  void remove(uint32_t key) { regions_.erase(key); }

  /// Throws a Fault, remote or local as `access` is, unless `domain` may so use the segment.
  Span check(const Domain& domain, const Segment& segment, unsigned access) const;
  /// Both start `offset` bytes into a local list, and check what they touch.
  void gather(const Domain& domain, const std::vector<Segment>& from, uint64_t offset, char* to,
              size_t bytes) const;
  void scatter(const Domain& domain, const std::vector<Segment>& to, uint64_t offset,
               std::string_view data) const;

 private:
  uint32_t process_;
  uint32_t last_ = 0;
  std::unordered_map<uint32_t, Region> regions_;
};

}  // namespace soft_nic
