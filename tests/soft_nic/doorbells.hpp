#pragma once

#include <rdma/mlx5-abi.h>

#include "send_queue.hpp"

namespace soft_nic {

/// A doorbell register. It is ordinary memory, so a store can overwrite one that was not yet seen.
struct Doorbell {
  char* address = nullptr;
  std::vector<SendQueue*> queues;

  void poll(Chaos& chaos) const;
};

/// A context's pages of registers. They are handed out as by older kernels, which choose each queue
/// pair's register, so that most can have their own. Thread domains take the dynamic ones.
class Doorbells {
 public:
  Doorbells();

  static void describe(mlx5_ib_alloc_ucontext_resp& response);
  /// Maps a page for the program, as mmap does.
  void* map(size_t bytes, off_t offset) const;

  /// The index of a register that is not dynamic.
  unsigned least_used();
  Doorbell& at(unsigned index, bool dynamic);
  void poll(Chaos& chaos) const;
  /// No register rings a queue from now on.
  void disconnect();

 private:
  File file_;
  std::shared_ptr<char> pages_;
  std::map<char*, Doorbell> used_;
};

}  // namespace soft_nic
