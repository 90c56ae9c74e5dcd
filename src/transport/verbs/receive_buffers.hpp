#pragma once

#include "platform/mapping.hpp"
#include "transport/verbs/port.hpp"

namespace oneside::network {

/// Registered buffers of one size, for a receive queue. They must outlive it.
class ReceiveBuffers {
 public:
  ReceiveBuffers(const Port& port, uint32_t count, uint32_t bytes_each);

  /// The requests that post every buffer, or the one that a completion has given back, as a chain.
  ibv_recv_wr* all();
  ibv_recv_wr* again(const ibv_wc& completion);

  /// Whether a completion is for one of them. A failed one has no opcode to tell by.
  static bool own(const ibv_wc& completion) { return (completion.wr_id & kMark) != 0; }
  static constexpr uint64_t kMark = uint64_t{1} << 63;

  std::span<const char> contents(const ibv_wc& completion) const {
    return {memory_.data() + (completion.wr_id - kMark) * bytes_each_, completion.byte_len};
  }

 private:
  size_t bytes_each_;
  Mapping memory_;
  std::unique_ptr<Port::Region> region_;
  std::vector<ibv_sge> places_;
  std::vector<ibv_recv_wr> requests_;
};

}  // namespace oneside::network
