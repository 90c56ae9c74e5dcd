#pragma once

#include <list>
#include <map>
#include <memory>

#include "transport/regions.hpp"

namespace oneside::network {

/// Registrations of blocks of host memory with a NIC. They are slow to make and pin
/// what they cover, so they are made on first use, and the least recently used go first. One that
/// goes lasts for as long as a transfer holds it.
template <class Registration>
class RegistrationCache {
 public:
  using Pointer = std::shared_ptr<Registration>;

  explicit RegistrationCache(size_t most_bytes) : most_bytes_(most_bytes) {}

  /// `make(block)` gives null if the block cannot be registered, and that is remembered too.
  template <class Make>
  Pointer find(Extent block, Make make) {
    if (const auto known = index_.find(block.begin); known != index_.end()) {
      entries_.splice(entries_.begin(), entries_, known->second);
      return known->second->registration;
    }
    while (!entries_.empty() && bytes_ + block.bytes > most_bytes_) {
      drop(index_.find(entries_.back().block.begin));
    }
    entries_.push_front({block, make(block)});
    index_.emplace(block.begin, entries_.begin());
    bytes_ += block.bytes;
    return entries_.front().registration;
  }

  /// Call before `region` is unmapped.
  void forget(Extent region) {
    auto known = index_.lower_bound(region.begin);
    while (known != index_.end() && region.holds(known->first, 1)) drop(known++);
  }

 private:
  struct Entry {
    Extent block;
    Pointer registration;
  };
  using Index = std::map<const char*, typename std::list<Entry>::iterator>;

  void drop(typename Index::iterator known) {
    bytes_ -= known->second->block.bytes;
    entries_.erase(known->second);
    index_.erase(known);
  }

  size_t most_bytes_;
  size_t bytes_ = 0;
  std::list<Entry> entries_;  ///< The most recently used first.
  Index index_;
};

}  // namespace oneside::network
