#include "endpoint.hpp"

#include <dlfcn.h>
#include <poll.h>
#include <sys/mman.h>

#include <filesystem>
#include <thread>

namespace soft_nic::checks {
namespace {

std::shared_ptr<ibv_context> open_device(const std::string& name) {
  const std::unique_ptr<ibv_device*[], void (*)(ibv_device**)> list(ibv_get_device_list(nullptr),
                                                                    ibv_free_device_list);
  for (size_t i = 0; list && list[i] != nullptr; ++i) {
    if (name == list[i]->name) return own(ibv_open_device(list[i]), ibv_close_device);
  }
  throw std::runtime_error("there is no device " + name);
}

void require_success(int error_number) {
  if (error_number != 0) throw std::system_error(error_number, std::generic_category());
}

class SettingsRestorer : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo&) override {
    reinterpret_cast<void (*)()>(::dlsym(RTLD_DEFAULT, "soft_nic_reset"))();
  }
};

}  // namespace

std::string test_directory() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

void set(const char* name, const std::string& value) {
  using Set = void (*)(const char*, const char*);
  reinterpret_cast<Set>(::dlsym(RTLD_DEFAULT, "soft_nic_set"))(name, value.c_str());
}

bool eventually(const std::function<bool()>& condition, std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1us);
  }
  return true;
}

Endpoint::Endpoint(const Shape& wanted)
    : shape(wanted),
      memory(static_cast<char*>(::mmap(nullptr, kMemoryBytes, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
             [](char* start) { ::munmap(start, kMemoryBytes); }),
      context(open_device(shape.device)),
      pd(own(ibv_alloc_pd(context.get()), ibv_dealloc_pd)),
      mr(add_region(kMemoryBytes, kAllAccess)),
      channel(own(ibv_create_comp_channel(context.get()), ibv_destroy_comp_channel)),
      cq(own(ibv_create_cq(context.get(), shape.completions, nullptr, channel.get(), 0),
             ibv_destroy_cq)) {
  ibv_srq_init_attr shared{nullptr, {7, 2, 0}};
  if (shape.shared_receives) srq = own(ibv_create_srq(pd.get(), &shared), ibv_destroy_srq);
  qp = add_qp(pd.get());
}

std::shared_ptr<ibv_mr> Endpoint::add_region(size_t length, unsigned access) const {
  return own(ibv_reg_mr_iova2(pd.get(), bytes(), length, at(0), access), ibv_dereg_mr);
}

std::shared_ptr<ibv_qp> Endpoint::add_qp(ibv_pd* domain) const {
  ibv_qp_init_attr wanted{nullptr,    cq.get(),         cq.get(), srq.get(), {64, 64, 2, 2, 100},
                          shape.type, shape.signals_all};
  return own(ibv_create_qp(domain, &wanted), ibv_destroy_qp);
}

ibv_ah_attr Endpoint::address() const {
  ibv_port_attr port{};
  require_success(ibv_query_port(context.get(), 1, &port));
  ibv_ah_attr result{};
  result.port_num = 1;
  result.dlid = port.lid;
  result.is_global = port.link_layer == IBV_LINK_LAYER_ETHERNET;
  result.grh.sgid_index = result.is_global != 0 ? kRoutableGid : 0;
  require_success(ibv_query_gid(context.get(), 1, result.grh.sgid_index, &result.grh.dgid));
  return result;
}

ibv_qp_attr Endpoint::path() const {
  ibv_qp_attr attributes{};
  attributes.port_num = 1;
  attributes.qkey = kQKey;
  attributes.qp_access_flags = kAllAccess;
  attributes.ah_attr = address();
  attributes.dest_qp_num = qp->qp_num;
  attributes.path_mtu = IBV_MTU_1024;
  attributes.max_rd_atomic = attributes.max_dest_rd_atomic = 4;
  attributes.min_rnr_timer = attributes.timeout = 8;
  attributes.retry_cnt = attributes.rnr_retry = 7;
  return attributes;
}

void Endpoint::start(ibv_qp_attr attributes, ibv_qp_state last) const {
  const std::array masks = shape.type == IBV_QPT_RC
                               ? std::array{kInitMask, kRtrMask, kRtsMask}
                               : std::array{(kInitMask & ~IBV_QP_ACCESS_FLAGS) | IBV_QP_QKEY,
                                            int{IBV_QP_STATE}, IBV_QP_STATE | IBV_QP_SQ_PSN};
  for (int next = IBV_QPS_INIT; next <= last; ++next) {
    require_success(modify(attributes, static_cast<ibv_qp_state>(next), masks[next - 1]));
  }
}

int Endpoint::modify(ibv_qp_attr attributes, ibv_qp_state next, int mask) const {
  attributes.qp_state = next;
  return ibv_modify_qp(qp.get(), &attributes, mask);
}

ibv_qp_state Endpoint::state() const {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr made_with{};
  require_success(ibv_query_qp(qp.get(), &attributes, IBV_QP_STATE, &made_with));
  return attributes.qp_state;
}

void Endpoint::receive(ibv_sge into, uint64_t id) const {
  ibv_recv_wr request{id, nullptr, &into, 1};
  ibv_recv_wr* bad = nullptr;
  require_success(srq ? ibv_post_srq_recv(srq.get(), &request, &bad)
                      : ibv_post_recv(qp.get(), &request, &bad));
}

ibv_wc Endpoint::completion() const {
  ibv_wc result{};
  if (eventually([&] { return ibv_poll_cq(cq.get(), 1, &result) == 1; })) return result;
  throw std::runtime_error("no completion came");
}

ibv_event_type Endpoint::event() const {
  pollfd file{context->async_fd, POLLIN, 0};
  ibv_async_event result{};
  if (::poll(&file, 1, 20'000) != 1 || ibv_get_async_event(context.get(), &result) != 0) {
    throw std::runtime_error("no event came");
  }
  ibv_ack_async_event(&result);
  return result.event_type;
}

bool Endpoint::stays_quiet() const {
  std::this_thread::sleep_for(20ms);
  ibv_wc result{};
  return ibv_poll_cq(cq.get(), 1, &result) == 0;
}

void Request::post(const Endpoint& from) const {
  std::vector<ibv_sge> list = local;
  ibv_send_wr request{};
  request.opcode = opcode;
  request.sg_list = list.data();
  request.num_sge = list.size();
  request.send_flags = flags;
  request.imm_data = immediate;
  if (destination != nullptr) {
    request.wr.ud = {destination, static_cast<uint32_t>(address), key};
  } else if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    request.wr.atomic = {address, compare_add, swap, key};
  } else {
    request.wr.rdma = {address, key};
  }
  ibv_send_wr* bad = nullptr;
  require_success(ibv_post_send(from.qp.get(), &request, &bad));
}

ibv_wc_status Request::run(const Endpoint& from) const {
  post(from);
  return from.completion().status;
}

Pair& Pair::connect() {
  a.start(b.path());
  b.start(a.path());
  return *this;
}

}  // namespace soft_nic::checks

/// Starts again on the software NIC, so that it never sees the machine's own devices.
int main(int count, char** arguments) {
  using namespace soft_nic::checks;
  if (!std::getenv("SOFT_NIC_CHECKS") || ::dlsym(RTLD_DEFAULT, "soft_nic_set") == nullptr) {
    const std::string here = test_directory();
    std::vector<std::string> command{"env",
                                     "SOFT_NIC_CHECKS=1",
                                     "SOFT_NIC_DEVICES=ibp0,ibp1,down0,roce0,roce1",
                                     "SOFT_NIC_LINK=infiniband,infiniband,infiniband,roce",
                                     "SOFT_NIC_DOWN=down0",
                                     "SOFT_NIC_GID_INDEX=" + std::to_string(kRoutableGid),
                                     here + "/with-soft-nic",
                                     here + "/../..",
                                     here + "/soft_nic_test"};
    command.insert(command.end(), arguments + 1, arguments + count);
    std::vector<char*> words(command.size() + 1);
    std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
    ::execvp(words[0], words.data());
    return 1;
  }
  testing::InitGoogleMock(&count, arguments);
  testing::UnitTest::GetInstance()->listeners().Append(new SettingsRestorer);
  return RUN_ALL_TESTS();
}
