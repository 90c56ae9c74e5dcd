// The MessageChannel over UCX's active messages. A NIC that can do so moves the bytes of a
// rendezvous by RDMA.

#include <list>
#include <unordered_map>

#include "platform/error.hpp"
#include "transport/ucx/ucx_log.hpp"
#include "transport/ucx/ucx_worker.hpp"

namespace oneside::network {
namespace {

constexpr unsigned kMessageId = 1;

class UcxChannel final : public MessageChannel {
 public:
  explicit UcxChannel(const UcxOptions& options)
      : options_(options), ucx_(options.library), log_(ucx_), worker_(open_worker()) {
    ucp_am_handler_param_t handler{};
    handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                         UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
    handler.id = kMessageId;
    handler.flags = UCP_AM_FLAG_WHOLE_MSG;
    handler.cb = on_message;
    handler.arg = this;
    ucx_.check(ucx_.ucp_worker_set_am_recv_handler(worker_.get(), &handler), "open the network");
  }
  ~UcxChannel() override { close(); }

  std::vector<std::byte> address() const override { return worker_.address(); }
  void connect(Blobs addresses) override { addresses_ = std::move(addresses); }
  bool takes_gpu_memory() const override { return worker_.takes_gpu_memory(); }
  std::shared_ptr<void> register_memory(Extent extent, bool on_gpu) override {
    return worker_.register_memory(extent, on_gpu);
  }
  bool moves_in_place(int pe, const Buffer& buffer) override {
    if (options_.gpu_access == GpuAccess::any_copy) return true;
    const UcxLog::Scope scope(log_);
    Connection& connection = connection_to(pe);
    if (!connection.rdma_domains)
      connection.rdma_domains = ucx_.rdma_domains_of(connection.endpoint);
    return (*connection.rdma_domains & registration_of(buffer)->gpu_domains) != 0;
  }
  int prepare_to_sleep() override { return has_news() ? kBusy : worker_.prepare_to_sleep(); }

  void send(int pe, Bytes message, Keep keep) override {
    const Extent body{message.data(), message.size()};
    const bool matters = keep != nullptr;
    try {
      post({this, pe, std::move(message), {body, false, nullptr}, std::move(keep)}, false);
    } catch (const Error&) {
      if (matters) throw;
    }
  }

  void send_rendezvous(int pe, Bytes header, Buffer from, Keep keep) override {
    post({this, pe, std::move(header), std::move(from), std::move(keep)}, true);
  }

  bool progress(Listener& listener) override {
    const bool worked = advance() || has_news();
    for (const Loss& loss : std::exchange(losses_, {})) {
      listener.lost(loss.pe, log_.explain(ucx_.ucs_status_string(loss.status)), loss.cut_short);
    }
    log_.say_overdue();
    finished_.clear();
    while (!arrivals_.empty()) {
      Arrival arrival = std::move(arrivals_.front());
      arrivals_.pop_front();
      listener.arrived(std::move(arrival.message), std::move(arrival.request));
    }
    return worked;
  }

  void close() override {
    ucp_request_param_t how{};
    how.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
    how.flags = UCP_EP_CLOSE_FLAG_FORCE;
    arrivals_.clear();
    for (const auto& [pe, connection] : connections_) {
      void* const request = ucx_.ucp_ep_close_nbx(connection.endpoint, &how);
      if (!UCS_PTR_IS_PTR(request)) continue;
      while (ucx_.ucp_request_check_status(request) == UCS_INPROGRESS) {
        ucx_.ucp_worker_progress(worker_.get());
      }
      ucx_.ucp_request_free(request);
    }
    connections_.clear();
    arrivals_.clear();
    finished_.clear();
    for (Operation& operation : running_) {
      operation.keep.reset();
      operation.buffer.registration.reset();
    }
  }

 private:
  struct Operation {
    UcxChannel* owner;
    int pe;
    Bytes bytes;
    Buffer buffer;
    Keep keep;
    std::list<Operation>::iterator place = {};
  };
  struct Connection {
    UcxChannel* owner;
    int pe;
    ucp_ep_h endpoint;
    std::optional<uint64_t> rdma_domains = {};
  };
  struct Arrival {
    Bytes message;
    std::unique_ptr<RendezvousRequest> request;
  };
  struct Loss {
    int pe;
    ucs_status_t status;
    bool cut_short;
  };

  class Request final : public RendezvousRequest {
   public:
    Request(UcxChannel& owner, void* data, size_t bytes)
        : owner_(owner), data_(data), bytes_(bytes) {}
    Request(const Request&) = delete;
    Request& operator=(const Request&) = delete;
    ~Request() override {
      if (data_ != nullptr) owner_.ucx_.ucp_am_data_release(owner_.worker_.get(), data_);
    }
    size_t bytes() const override { return bytes_; }
    void accept(int pe, Buffer into, Keep keep) override {
      owner_.fetch({&owner_, pe, {}, std::move(into), std::move(keep)},
                   std::exchange(data_, nullptr));
    }

   private:
    UcxChannel& owner_;
    void* data_;
    size_t bytes_;
  };

  /// What UCX prints of a NIC that fails goes into the error, which the job says only once.
  UcxWorker open_worker() {
    if (!options_.insists_on_nic()) return {ucx_, options_};
    const UcxLog::Scope scope(log_, UcxLog::Lines::all);
    try {
      return {ucx_, options_};
    } catch (const Error& error) {
      fail(error.code(), "the NIC {} of PE {} failed to open: {}", options_.nic, options_.my_pe,
           log_.explain(error.what()));
    }
  }

  // UCX's callbacks only take note, so that nothing of the proxy's runs inside UCX.

  static ucs_status_t on_message(void* self, const void* header, size_t header_bytes, void* data,
                                 size_t bytes, const ucp_am_recv_param_t* facts) {
    auto& owner = *static_cast<UcxChannel*>(self);
    const auto* const head = static_cast<const char*>(header);
    Arrival& arrival = owner.arrivals_.emplace_back(Arrival{{head, head + header_bytes}, nullptr});
    if ((facts->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0) {
      arrival.request = std::make_unique<Request>(owner, data, bytes);
      return UCS_INPROGRESS;
    }
    const auto* const body = static_cast<const char*>(data);
    arrival.message.insert(arrival.message.end(), body, body + bytes);
    return UCS_OK;
  }

  static void on_finish(void* request, ucs_status_t status, void* argument) {
    const auto& operation = *static_cast<Operation*>(argument);
    UcxChannel& owner = *operation.owner;
    if (status != UCS_OK)
      owner.losses_.push_back({operation.pe, status, operation.keep != nullptr});
    owner.finished_.splice(owner.finished_.end(), owner.running_, operation.place);
    if (request != nullptr) owner.ucx_.ucp_request_free(request);
  }

  static void on_loss(void* argument, ucp_ep_h /*endpoint*/, ucs_status_t status) {
    const auto& connection = *static_cast<Connection*>(argument);
    connection.owner->losses_.push_back({connection.pe, status, false});
  }

  bool has_news() const { return !arrivals_.empty() || !losses_.empty() || !finished_.empty(); }

  static const UcxWorker::Registration* registration_of(const Buffer& buffer) {
    return static_cast<const UcxWorker::Registration*>(buffer.registration.get());
  }

  bool advance() {
    const UcxLog::Scope scope(log_);
    return ucx_.ucp_worker_progress(worker_.get()) != 0;
  }

  Connection& connection_to(int pe) {
    Connection& connection =
        connections_.try_emplace(pe, Connection{this, pe, nullptr}).first->second;
    if (connection.endpoint != nullptr) return connection;
    ucp_ep_params_t wanted{};
    wanted.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                        UCP_EP_PARAM_FIELD_ERR_HANDLER;
    wanted.address = reinterpret_cast<const ucp_address_t*>(addresses_[pe].data());
    wanted.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    wanted.err_handler = {on_loss, &connection};
    const ucs_status_t status = ucx_.ucp_ep_create(worker_.get(), &wanted, &connection.endpoint);
    if (status != UCS_OK) {
      connections_.erase(pe);
      fail(Errc::peer_lost,
           "cannot connect to PE {}: UCX says \"{}\"; unless that PE has ended, give both a device "
           "on one network in UCX_NET_DEVICES",
           pe, log_.explain(ucx_.ucs_status_string(status)));
    }
    if (options_.on_connection) options_.on_connection(pe, ucx_.lanes_of(connection.endpoint));
    return connection;
  }

  /// Calls `start(operation, parameters)`, which gives UCX's answer.
  template <class Start>
  void run(Operation&& fresh, Start start) {
    Operation& operation = running_.emplace_front(std::move(fresh));
    operation.place = running_.begin();
    ucp_request_param_t how{};
    how.op_attr_mask =
        UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    how.user_data = &operation;
    how.memory_type = memory_type(operation.buffer.on_gpu);
    if (const UcxWorker::Registration* const registration = registration_of(operation.buffer)) {
      how.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
      how.memh = registration->handle.get();
    }
    void* const request = start(operation, how);
    if (UCS_PTR_IS_ERR(request)) on_finish(nullptr, UCS_PTR_STATUS(request), &operation);
    if (request == nullptr) running_.erase(operation.place);
  }

  void post(Operation&& fresh, bool rendezvous) {
    const UcxLog::Scope scope(log_);
    ucp_ep_h endpoint = connection_to(fresh.pe).endpoint;
    run(std::move(fresh), [&](const Operation& operation, ucp_request_param_t how) {
      how.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
      how.flags = rendezvous ? UCP_AM_SEND_FLAG_RNDV : UCP_AM_SEND_FLAG_EAGER;
      how.cb.send = on_finish;
      return ucx_.ucp_am_send_nbx(
          endpoint, kMessageId, operation.bytes.data(), rendezvous ? operation.bytes.size() : 0,
          operation.buffer.extent.begin, operation.buffer.extent.bytes, &how);
    });
  }

  void fetch(Operation&& fresh, void* data) {
    const UcxLog::Scope scope(log_);
    run(std::move(fresh), [&](const Operation& operation, ucp_request_param_t how) {
      how.cb.recv_am = [](void* request, ucs_status_t status, size_t, void* argument) {
        on_finish(request, status, argument);
      };
      return ucx_.ucp_am_recv_data_nbx(worker_.get(), data, operation.buffer.extent.begin,
                                       operation.buffer.extent.bytes, &how);
    });
  }

  UcxOptions options_;
  UcxLibrary ucx_;
  UcxLog log_;
  Blobs addresses_;
  std::unordered_map<int, Connection> connections_;
  std::list<Operation> running_;
  std::list<Operation> finished_;
  std::list<Arrival> arrivals_;
  std::vector<Loss> losses_;
  UcxWorker worker_;  ///< Last, since UCX may still call back as it goes.
};

}  // namespace

std::unique_ptr<MessageChannel> open_ucx_channel(const UcxOptions& options) {
  return std::make_unique<UcxChannel>(options);
}

}  // namespace oneside::network
