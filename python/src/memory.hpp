#pragma once

#include <map>

#include "spans.hpp"

// What a call must know of symmetric memory. _heap.py and _array.py derive their classes from
// these.

namespace oneside::python {

/// One allocation.
struct Block {
  uintptr_t address;
  size_t bytes;
  bool live = true;
};

/// The blocks of one job. Making it binds the GPU, which is collective.
class Heap {
 public:
  Heap();

  void* context() const { return context_; }  ///< Null with the heap in host memory.
  int gpu() const { return gpu_; }

  void add(nb::handle block);
  void remove(const Block& block) { blocks_.erase(block.address); }
  nb::list blocks() const;
  /// The block, live or not, that holds `address`, or null.
  const Block* block_at(uintptr_t address) const;

  bool is_open() const { return open_; }
  static bool any_is_open() { return open_heaps_ != 0; }
  void require_open() const;
  /// For the end of the job. No block is live afterwards.
  void close();
  /// After that.
  void unmap() { delete std::exchange(mapping_, nullptr); }

 private:
  static inline int open_heaps_ = 0;

  /// No destructor frees it: as Python exits, a view may be used after any other object has gone.
  const std::shared_ptr<void>* mapping_;
  void* context_;
  int gpu_;
  bool open_ = true;
  std::map<uintptr_t, nb::object, std::greater<>> blocks_;
};

/// Where an Array's elements are. The Array holds the heap and the block.
struct ArrayView {
  Span span;
  const Heap* heap;
  const Block* block;
  int pe;

  void require_live() const;
};

/// Where PE `pe`'s copy is mapped, or 0.
uintptr_t peer_address(uintptr_t address, int pe);

}  // namespace oneside::python
