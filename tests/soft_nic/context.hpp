#pragma once

#include <set>

#include "command.hpp"
#include "queue_pair.hpp"

namespace soft_nic {

/// An open device file: the kernel's side of an ibv_context. Its methods throw Refusal.
class Context {
 public:
  Context(Adapter& adapter, const Device& device);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  void execute(const Command& command);
  Doorbells& doorbells() { return doorbells_; }
  /// Raises the events that are due.
  void notify();

 private:
  template <class Object>
  using Table = std::map<uint32_t, std::shared_ptr<Object>>;

  void execute_write(const Command& command);
  void describe(const Command& command) const;
  void register_memory(const Command& command);
  void register_dma_buf(const Command& command);
  uint32_t add_region(Region region);
  void create_cq(const Command& command, const ib_uverbs_ex_create_cq& request);
  void destroy_cq(const Command& command);
  void create_srq(const Command& command);
  void create_qp(const Command& command, const ib_uverbs_ex_create_qp& request);
  void query_qp(const Command& command);
  void create_ah(const Command& command);
  template <class Object>
  uint32_t add(Table<Object>& table, std::shared_ptr<Object> object);

  Adapter& adapter_;
  const Device& device_;
  EventFile async_events_;
  Doorbells doorbells_;
  uint32_t last_handle_ = 0;
  Table<EventFile> channels_;  ///< By the program's descriptor.
  Table<Domain> domains_;
  Table<std::shared_ptr<Domain>> address_handles_;
  std::set<uint32_t> regions_;  ///< A region's handle is its key.
  Table<CompletionQueue> cqs_;
  Table<ReceiveQueue> srqs_;
  Table<QueuePair> qps_;
};

}  // namespace soft_nic
