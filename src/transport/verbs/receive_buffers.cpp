#include "transport/verbs/receive_buffers.hpp"

namespace oneside::network {

ReceiveBuffers::ReceiveBuffers(const Port& port, uint32_t count, uint32_t bytes_each)
    : bytes_each_(bytes_each),
      memory_(create_memory_file("oneside-receives", count * bytes_each_), count * bytes_each_),
      region_(port.register_memory({memory_.data(), memory_.size()}, false, Nic::Access::none)),
      places_(count),
      requests_(count) {
  for (uint32_t i = 0; i < count; ++i) {
    places_[i] = {address_of(memory_.data() + i * bytes_each_), bytes_each, region_->local_key()};
    requests_[i] = {kMark + i, nullptr, &places_[i], 1};
  }
}

ibv_recv_wr* ReceiveBuffers::all() {
  for (size_t i = 1; i < requests_.size(); ++i) requests_[i - 1].next = &requests_[i];
  return requests_.data();
}

ibv_recv_wr* ReceiveBuffers::again(const ibv_wc& completion) {
  ibv_recv_wr& request = requests_[completion.wr_id - kMark];
  request.next = nullptr;
  return &request;
}

}  // namespace oneside::network
