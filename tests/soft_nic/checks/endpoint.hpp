#pragma once

#include <gmock/gmock.h>
#include <infiniband/mlx5dv.h>

#include <chrono>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace soft_nic::checks {

using namespace std::chrono_literals;

constexpr size_t kMemoryBytes = 256 * 1024;
constexpr uint32_t kQKey = 0x1111;
constexpr uint8_t kRoutableGid = 5;
constexpr unsigned kAllAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
constexpr int kInitMask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
constexpr int kRtrMask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                         IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr int kRtsMask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                         IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

/// tests/bin, wherever that has been copied.
std::string test_directory();

/// Changes a setting of the NIC until the end of the test.
void set(const char* name, const std::string& value);

/// Whether `condition` comes to hold in time.
bool eventually(const std::function<bool()>& condition, std::chrono::milliseconds limit = 20s);

/// Throws, with errno, if `object` is null.
template <class Object>
std::shared_ptr<Object> own(Object* object, int (*destroy)(Object*)) {
  if (object == nullptr) throw std::system_error(errno, std::generic_category());
  return {object, [destroy](Object* going) { EXPECT_EQ(destroy(going), 0); }};
}

struct Shape {
  std::string device = "ibp0";  ///< Or ibp1, roce0, roce1, or down0, whose port is down.
  ibv_qp_type type = IBV_QPT_RC;
  int completions = 1023;
  bool shared_receives = false;
  bool signals_all = false;
};

/// A context with a queue pair and registered memory.
struct Endpoint {
  explicit Endpoint(const Shape& shape = {});

  std::shared_ptr<ibv_mr> add_region(size_t bytes, unsigned access) const;
  std::shared_ptr<ibv_qp> add_qp(ibv_pd* domain) const;
  ibv_ah_attr address() const;
  /// All that a queue pair needs to reach this one.
  ibv_qp_attr path() const;
  /// Takes the queue pair from RESET to `last`.
  void start(ibv_qp_attr attributes, ibv_qp_state last = IBV_QPS_RTS) const;
  int modify(ibv_qp_attr attributes, ibv_qp_state state, int mask) const;
  ibv_qp_state state() const;

  uint64_t at(size_t offset) const { return reinterpret_cast<uint64_t>(memory.get()) + offset; }
  char* bytes(size_t offset = 0) const { return reinterpret_cast<char*>(at(offset)); }
  volatile uint64_t& word(size_t offset) const { return *reinterpret_cast<uint64_t*>(at(offset)); }
  ibv_sge segment(size_t offset, uint32_t length) const { return {at(offset), length, mr->lkey}; }

  void receive(ibv_sge into, uint64_t id = 0) const;
  /// Both throw if none comes.
  ibv_wc completion() const;
  ibv_event_type event() const;
  /// Whether there is still no completion after a while.
  bool stays_quiet() const;

  Shape shape;
  std::shared_ptr<char> memory;
  std::shared_ptr<ibv_context> context;
  std::shared_ptr<ibv_pd> pd;
  std::shared_ptr<ibv_mr> mr;
  std::shared_ptr<ibv_comp_channel> channel;
  std::shared_ptr<ibv_cq> cq;
  std::shared_ptr<ibv_srq> srq;
  std::shared_ptr<ibv_qp> qp;
};

struct Request {
  ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE;
  std::vector<ibv_sge> local;
  uint64_t address = 0;
  uint32_t key = 0;
  unsigned flags = IBV_SEND_SIGNALED;
  uint64_t compare_add = 1, swap = 0;
  uint32_t immediate = 0;
  ibv_ah* destination = nullptr;  ///< Then `address` is the queue pair, and `key` its Q_Key.

  void post(const Endpoint& from) const;
  ibv_wc_status run(const Endpoint& from) const;
};

/// Two endpoints, of which `a` sends.
struct Pair {
  explicit Pair(const Shape& first = {}, const Shape& second = {"ibp1"}) : a(first), b(second) {}
  Pair& connect();
  Request request(ibv_wr_opcode opcode, size_t local, size_t remote, uint32_t length = 8) const {
    return {opcode, {a.segment(local, length)}, b.at(remote), b.mr->rkey};
  }

  Endpoint a, b;
};

}  // namespace soft_nic::checks
