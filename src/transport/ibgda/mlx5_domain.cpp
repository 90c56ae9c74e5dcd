#include "transport/ibgda/mlx5_domain.hpp"

#include <infiniband/mlx5dv.h>

#include "platform/dynamic_library.hpp"

namespace oneside::network {
namespace {

constexpr std::string_view kMakingQueues = "make queues for kernels";

struct Mlx5Library {
  Mlx5Library() {
    const DynamicLibrary library("libmlx5.so.1");
    library.bind(is_supported, "mlx5dv_is_supported");
    library.bind(create_qp, "mlx5dv_create_qp");
    library.bind(init_obj, "mlx5dv_init_obj");
  }

  decltype(&::mlx5dv_is_supported) is_supported;
  decltype(&::mlx5dv_create_qp) create_qp;
  decltype(&::mlx5dv_init_obj) init_obj;
};

const Mlx5Library& libmlx5() {
  static const Mlx5Library library;
  return library;
}

ibv_wc_status status_of(uint8_t syndrome) {
  switch (syndrome) {
    case MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR: return IBV_WC_LOC_LEN_ERR;
    case MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR: return IBV_WC_LOC_QP_OP_ERR;
    case MLX5_CQE_SYNDROME_LOCAL_PROT_ERR: return IBV_WC_LOC_PROT_ERR;
    case MLX5_CQE_SYNDROME_WR_FLUSH_ERR: return IBV_WC_WR_FLUSH_ERR;
    case MLX5_CQE_SYNDROME_BAD_RESP_ERR: return IBV_WC_BAD_RESP_ERR;
    case MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR: return IBV_WC_LOC_ACCESS_ERR;
    case MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR: return IBV_WC_REM_INV_REQ_ERR;
    case MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR: return IBV_WC_REM_ACCESS_ERR;
    case MLX5_CQE_SYNDROME_REMOTE_OP_ERR: return IBV_WC_REM_OP_ERR;
    case MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR: return IBV_WC_RETRY_EXC_ERR;
    case MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR: return IBV_WC_RNR_RETRY_EXC_ERR;
    case MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR: return IBV_WC_REM_ABORT_ERR;
    default: return IBV_WC_GENERAL_ERR;
  }
}

}  // namespace

Mlx5Domain::Mlx5Domain(const Port& port) : port_(port) {
  if (!libmlx5().is_supported(port.context()->device))
    port.fail_to(kMakingQueues, "it is no mlx5 device, such as a ConnectX");
  if (port.device().atomic_cap == IBV_ATOMIC_NONE)
    port.fail_to(kMakingQueues, "it has no atomics; see PCI_ATOMIC_MODE in `mlxconfig`");
  ibv_td_init_attr plain{};
  thread_domain_ = {ibv_alloc_td(port.context(), &plain), ibv_dealloc_td};
  ibv_parent_domain_init_attr parent{};
  parent.pd = port.domain();
  parent.td = thread_domain_.get();
  parent.comp_mask =
      IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT;
  parent.alloc = place;
  parent.free = [](ibv_pd*, void*, void*, uint64_t) {};
  parent.pd_context = this;
  parent_ =
      port.own(ibv_alloc_parent_domain(port.context(), &parent), verbs().dealloc_pd, kMakingQueues);
}

void* Mlx5Domain::place(ibv_pd* /*parent*/, void* domain, size_t bytes, size_t alignment,
                        uint64_t kind) {
  auto& self = *static_cast<Mlx5Domain*>(domain);
  if (kind == MLX5DV_RES_TYPE_DBR) return std::exchange(self.next_record_, nullptr);
  const std::span<std::byte> queue = std::exchange(self.next_queue_, {});
  if (bytes == queue.size() && address_of(queue.data()) % alignment == 0) return queue.data();
  errno = EINVAL;
  return nullptr;
}

Mlx5Domain::QueuePair Mlx5Domain::create(mlx5::QueueMemory& memory) {
  QueuePair made;
  next_queue_ = std::as_writable_bytes(std::span(memory.completions));
  next_record_ = memory.completion_record;
  ibv_cq_init_attr_ex entries{};
  entries.cqe = mlx5::kSlots - 1;
  entries.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD;
  entries.parent_domain = parent_.get();
  made.completions = port_.own(ibv_cq_ex_to_cq(ibv_create_cq_ex(port_.context(), &entries)),
                               verbs().destroy_cq, kMakingQueues);

  next_queue_ = std::as_writable_bytes(std::span(memory.segments));
  next_record_ = memory.send_record;
  ibv_qp_init_attr_ex shape{};
  shape.send_cq = shape.recv_cq = made.completions.get();
  shape.cap.max_send_wr = mlx5::kSlots;
  shape.cap.max_send_sge = 1;
  shape.qp_type = IBV_QPT_RC;
  shape.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  shape.pd = parent_.get();
  // With only these, libmlx5 counts one slot for a request.
  shape.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ |
                         IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
  mlx5dv_qp_init_attr direct{};
  direct.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS;
  direct.create_flags = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE;
  made.verbs = port_.own(libmlx5().create_qp(port_.context(), &shape, &direct), verbs().destroy_qp,
                         kMakingQueues);

  mlx5dv_qp sends{};
  mlx5dv_cq completions{};
  mlx5dv_obj both{};
  both.qp = {made.verbs.get(), &sends};
  both.cq = {made.completions.get(), &completions};
  port_.check(libmlx5().init_obj(&both, MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ), kMakingQueues);
  if (sends.sq.buf != memory.segments || sends.sq.wqe_cnt != mlx5::kSlots ||
      sends.dbrec != memory.send_record || completions.buf != memory.completions ||
      completions.cqe_cnt != mlx5::kSlots || completions.dbrec != memory.completion_record) {
    port_.fail_to(kMakingQueues, "libmlx5 has laid them out otherwise; unset its MLX5_* variables");
  }
  made.doorbell = static_cast<uint64_t*>(sends.bf.reg);
  made.results = port_.register_memory(
      {reinterpret_cast<char*>(memory.results), sizeof memory.results}, false, Nic::Access::none);
  return made;
}

std::string Mlx5Domain::explain(const mlx5::QueueMemory::Completion& failure) const {
  return port_.explain(status_of(failure.syndrome), failure.vendor_syndrome);
}

}  // namespace oneside::network
