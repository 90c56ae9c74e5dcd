#include "context.hpp"

#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>

#include <bit>

#include "queries.hpp"

namespace soft_nic {
namespace {

template <class Object>
const std::shared_ptr<Object>& at(const std::map<uint32_t, std::shared_ptr<Object>>& table,
                                  uint32_t handle) {
  const auto found = table.find(handle);
  if (found == table.end()) throw Refusal{EINVAL};
  return found->second;
}

/// The object, which goes when the result does.
template <class Object>
std::shared_ptr<Object> remove(std::map<uint32_t, std::shared_ptr<Object>>& table,
                               uint32_t handle) {
  if (at(table, handle).use_count() > 1) throw Refusal{EBUSY};
  return std::move(table.extract(handle).mapped());
}

/// The extended form of a command, from the old one, which has the address of its response first.
template <class Extended, class Old>
Extended extended(const Old& old) {
  Extended request{};
  std::memcpy(&request, reinterpret_cast<const char*>(&old) + sizeof old.response,
              sizeof old - sizeof old.response);
  return request;
}

}  // namespace

Context::Context(Adapter& adapter, const Device& device)
    : adapter_(adapter), device_(device), async_events_(sizeof(ib_uverbs_async_event_desc)) {}

Context::~Context() {
  for (const uint32_t key : regions_) adapter_.keys.remove(key);
  doorbells_.disconnect();  // The program may have freed its queues.
}

void Context::notify() {
  for (const auto& [handle, cq] : cqs_) cq->notify();
  for (const auto& [fd, channel] : channels_) channel->flush();
  async_events_.flush();
}

template <class Object>
uint32_t Context::add(Table<Object>& table, std::shared_ptr<Object> object) {
  table[++last_handle_] = std::move(object);
  return last_handle_;
}

void Context::execute(const Command& command) {
  if (command.is(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE)) {
    execute_write(command);
  } else if (command.is(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT)) {
    describe(command);
  } else if (command.is(UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC)) {
    command.handle(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE) = async_events_.open();
  } else if (command.is(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY)) {
    query_gid_entry(device_, command);
  } else if (command.is(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_TABLE)) {
    query_gid_table(device_, command);
  } else if (command.is(UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR) && settings().dmabuf) {
    register_dma_buf(command);
  } else if (command.is(MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER)) {
    query_firmware(command);
  } else {
    throw Refusal{EPROTONOSUPPORT};  // libibverbs then tries the command's older form.
  }
}

void Context::execute_write(const Command& command) {
  constexpr uint32_t kExtended = IB_USER_VERBS_CMD_FLAG_EXTENDED;
  switch (command.in<uint32_t>(UVERBS_ATTR_WRITE_CMD)) {
    case IB_USER_VERBS_CMD_QUERY_DEVICE:
    case kExtended | IB_USER_VERBS_EX_CMD_QUERY_DEVICE: return query_device(device_, command);
    case IB_USER_VERBS_CMD_QUERY_PORT: return query_port(device_, command);
    case IB_USER_VERBS_CMD_ALLOC_PD:
      command.out(add(domains_, std::make_shared<Domain>()));
      return command.out(mlx5_ib_alloc_pd_resp{last_handle_}, UVERBS_ATTR_UHW_OUT);
    case IB_USER_VERBS_CMD_DEALLOC_PD:
      remove(domains_, command.in<ib_uverbs_dealloc_pd>().pd_handle);
      return;
    case IB_USER_VERBS_CMD_REG_MR: return register_memory(command);
    case IB_USER_VERBS_CMD_DEREG_MR: {
      const uint32_t key = command.in<ib_uverbs_dereg_mr>().mr_handle;
      if (regions_.erase(key) == 0) throw Refusal{EINVAL};
      return adapter_.keys.remove(key);
    }
    case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL: {
      const auto channel = std::make_shared<EventFile>(sizeof(ib_uverbs_comp_event_desc));
      const uint32_t fd = channel->open();
      channels_[fd] = channel;
      return command.out(fd);
    }
    case IB_USER_VERBS_CMD_CREATE_CQ:
      return create_cq(command,
                       extended<ib_uverbs_ex_create_cq>(command.in<ib_uverbs_create_cq>()));
    case kExtended | IB_USER_VERBS_EX_CMD_CREATE_CQ:
      return create_cq(command, command.in<ib_uverbs_ex_create_cq>());
    case IB_USER_VERBS_CMD_DESTROY_CQ: return destroy_cq(command);
    case IB_USER_VERBS_CMD_CREATE_SRQ: return create_srq(command);
    case IB_USER_VERBS_CMD_MODIFY_SRQ: {
      const auto request = command.in<ib_uverbs_modify_srq>();
      ReceiveQueue& srq = *at(srqs_, request.srq_handle);
      if (request.attr_mask != IBV_SRQ_LIMIT || request.srq_limit >= srq.layout().entries) {
        throw Refusal{EINVAL};
      }
      srq.limit = request.srq_limit;
      return;
    }
    case IB_USER_VERBS_CMD_DESTROY_SRQ: {
      const auto srq = remove(srqs_, command.in<ib_uverbs_destroy_srq>().srq_handle);
      return command.out(async_events_.withdraw(srq->user_handle()));
    }
    case IB_USER_VERBS_CMD_CREATE_QP:
      return create_qp(command,
                       extended<ib_uverbs_ex_create_qp>(command.in<ib_uverbs_create_qp>()));
    case kExtended | IB_USER_VERBS_EX_CMD_CREATE_QP:
      return create_qp(command, command.in<ib_uverbs_ex_create_qp>());
    case IB_USER_VERBS_CMD_MODIFY_QP: {
      const auto request = command.in<ib_uverbs_modify_qp>();
      return at(qps_, request.qp_handle)->modify(request);
    }
    case IB_USER_VERBS_CMD_QUERY_QP: return query_qp(command);
    case IB_USER_VERBS_CMD_DESTROY_QP: {
      const auto qp = remove(qps_, command.in<ib_uverbs_destroy_qp>().qp_handle);
      return command.out(async_events_.withdraw(qp->user_handle));
    }
    case IB_USER_VERBS_CMD_CREATE_AH: return create_ah(command);
    case IB_USER_VERBS_CMD_DESTROY_AH:
      remove(address_handles_, command.in<ib_uverbs_destroy_ah>().ah_handle);
      return;
    default: throw Refusal{EOPNOTSUPP};
  }
}

void Context::describe(const Command& command) const {
  if (command.in<mlx5_ib_alloc_ucontext_req_v2>(UVERBS_ATTR_UHW_IN).flags != 0) {
    throw Refusal{EOPNOTSUPP};  // DevX, which libmlx5 then does without.
  }
  mlx5_ib_alloc_ucontext_resp response{};
  response.response_length = std::min(sizeof response, command.room(UVERBS_ATTR_UHW_OUT));
  response.qp_tab_size = 1U << 18;
  Doorbells::describe(response);
  response.cache_line_size = 64;
  response.max_sq_desc_sz = response.max_rq_desc_sz = kLongestRequestBytes;
  response.max_send_wqebb = response.max_recv_wr = response.max_srq_recv_wr = kMostRequests;
  response.num_ports = response.cqe_version = 1;
  response.cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_CREATE_AH;
  command.out(response, UVERBS_ATTR_UHW_OUT);
  command.out(uint32_t{1}, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS);
  command.out(uint64_t{IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS},
              UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT);
}

uint32_t Context::add_region(Region region) {
  return *regions_.insert(adapter_.keys.add(std::move(region))).first;
}

void Context::register_memory(const Command& command) {
  const auto request = command.in<ib_uverbs_reg_mr>();
  const uint32_t key = add_region(pin_memory(
      {at(domains_, request.pd_handle), request.hca_va, request.length, request.access_flags},
      request.start));
  command.out(std::array{key, key, key});  // The handle, lkey and rkey.
}

void Context::register_dma_buf(const Command& command) {
  const uint32_t key =
      add_region(pin_dma_buf({at(domains_, command.handle(UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE)),
                              command.in<uint64_t>(UVERBS_ATTR_REG_DMABUF_MR_IOVA),
                              command.in<uint64_t>(UVERBS_ATTR_REG_DMABUF_MR_LENGTH),
                              command.in<uint32_t>(UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS)},
                             command.in<int>(UVERBS_ATTR_REG_DMABUF_MR_FD),
                             command.in<uint64_t>(UVERBS_ATTR_REG_DMABUF_MR_OFFSET)));
  command.handle(UVERBS_ATTR_REG_DMABUF_MR_HANDLE) = key;
  command.out(key, UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY);
  command.out(key, UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY);
}

void Context::create_cq(const Command& command, const ib_uverbs_ex_create_cq& request) {
  const auto queue = command.in<mlx5_ib_create_cq>(UVERBS_ATTR_UHW_IN);
  if (request.cqe > kMostCompletions || request.comp_vector != 0) throw Refusal{EINVAL};
  const CompletionQueue::Layout layout{queue.buf_addr, queue.db_addr,
                                       std::bit_ceil(request.cqe + 1), queue.cqe_size,
                                       (request.flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN) != 0};
  const uint32_t handle =
      add(cqs_, std::make_shared<CompletionQueue>(
                    layout, request.user_handle, async_events_,
                    request.comp_channel < 0 ? nullptr : at(channels_, request.comp_channel)));
  command.out(std::array{handle, layout.entries - 1});
  command.out(mlx5_ib_create_cq_resp{handle, 0}, UVERBS_ATTR_UHW_OUT);
}

void Context::destroy_cq(const Command& command) {
  const auto cq = remove(cqs_, command.in<ib_uverbs_destroy_cq>().cq_handle);
  const uint64_t element = cq->user_handle();
  command.out(ib_uverbs_destroy_cq_resp{cq->channel() ? cq->channel()->withdraw(element) : 0,
                                        async_events_.withdraw(element)});
}

void Context::create_srq(const Command& command) {
  const auto request = command.in<ib_uverbs_create_srq>();
  const auto queue = command.in<mlx5_ib_create_srq>(UVERBS_ATTR_UHW_IN);
  if (request.max_wr >= kMostRequests) throw Refusal{EINVAL};
  const uint32_t entry_bytes = std::bit_ceil(std::max(2U, 1 + request.max_sge)) * 16;
  const ReceiveQueue::Layout layout{queue.buf_addr, queue.db_addr,
                                    std::bit_ceil(request.max_wr + 1), entry_bytes};
  const uint32_t handle =
      add(srqs_, std::make_shared<ReceiveQueue>(layout, at(domains_, request.pd_handle),
                                                request.user_handle, async_events_));
  command.out(std::array{handle, layout.entries - 1, request.max_sge, handle});
  command.out(mlx5_ib_create_srq_resp{handle, 0}, UVERBS_ATTR_UHW_OUT);
}

void Context::create_qp(const Command& command, const ib_uverbs_ex_create_qp& request) {
  const auto queue = command.in<mlx5_ib_create_qp>(UVERBS_ATTR_UHW_IN);
  const bool datagram = request.qp_type == IBV_QPT_UD;
  if ((!datagram && request.qp_type != IBV_QPT_RC) || request.create_flags != 0 ||
      (queue.flags & MLX5_QP_FLAG_SIGNATURE) != 0) {
    throw Refusal{EOPNOTSUPP};
  }
  const bool dynamic = (queue.flags & MLX5_QP_FLAG_BFREG_INDEX) != 0;
  mlx5_ib_create_qp_resp placement{};
  placement.bfreg_index = dynamic ? queue.bfreg_index : doorbells_.least_used();

  const std::shared_ptr<Domain>& domain = at(domains_, request.pd_handle);
  const ReceiveQueue::Layout receives{queue.buf_addr, queue.db_addr, queue.rq_wqe_count,
                                      1U << queue.rq_wqe_shift};
  const uint64_t receive_bytes = uint64_t{receives.entries} * receives.entry_bytes;
  const bool scatters = !datagram && (queue.flags & MLX5_QP_FLAG_SCATTER_CQE) != 0;
  const auto qp = std::make_shared<QueuePair>(
      QueuePairParts{
          .adapter = adapter_,
          .device = device_,
          .async_events = async_events_,
          .doorbell = doorbells_.at(placement.bfreg_index, dynamic),
          .user_handle = request.user_handle,
          .user_index = queue.uidx,
          .datagram = datagram,
          .scatters_responses = scatters && (request.sq_sig_all != 0 ||
                                             (queue.flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE) != 0),
          .scatters_receives = scatters,
          .domain = domain,
          .send_cq = at(cqs_, request.send_cq_handle),
          .receive_cq = at(cqs_, request.recv_cq_handle),
          .receives = request.is_srq != 0 ? at(srqs_, request.srq_handle)
                                          : std::make_shared<ReceiveQueue>(receives, domain),
          .pages = std::make_shared<LockedPages>(
              queue.buf_addr, receive_bytes + uint64_t{queue.sq_wqe_count} * MLX5_SEND_WQE_BB)},
      SendQueue::Layout{queue.buf_addr + receive_bytes, queue.db_addr, queue.sq_wqe_count});
  command.out(std::array{add(qps_, qp), qp->number, request.max_send_wr, request.max_recv_wr,
                         request.max_send_sge, request.max_recv_sge, request.max_inline_data});
  command.out(placement, UVERBS_ATTR_UHW_OUT);
}

void Context::query_qp(const Command& command) {
  const QueuePair& qp = *at(qps_, command.in<ib_uverbs_query_qp>().qp_handle);
  const ib_uverbs_modify_qp& kept = qp.attributes;
  ib_uverbs_query_qp_resp response{};
  response.dest = kept.dest;
  // The two structures have the same fields from here on.
  std::memcpy(&response.qkey, &kept.qkey,
              offsetof(ib_uverbs_modify_qp, reserved) - offsetof(ib_uverbs_modify_qp, qkey));
  response.qp_state = response.cur_qp_state = qp.state;
  command.out(response);
}

void Context::create_ah(const Command& command) {
  const auto request = command.in<ib_uverbs_create_ah>();
  if (!device_.has_gid(request.attr.grh.sgid_index)) throw Refusal{EINVAL};
  command.out(add(address_handles_,
                  std::make_shared<std::shared_ptr<Domain>>(at(domains_, request.pd_handle))));
  command.out(mlx5_ib_create_ah_resp{}, UVERBS_ATTR_UHW_OUT);
}

}  // namespace soft_nic
