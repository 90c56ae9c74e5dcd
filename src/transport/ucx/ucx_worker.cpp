#include "transport/ucx/ucx_worker.hpp"

#include <cstdlib>

#include "platform/error.hpp"

namespace oneside::network {
namespace {

constexpr std::string_view kAction = "open the network";

std::shared_ptr<ucp_context> create_context(const UcxLibrary& ucx, const UcxOptions& options,
                                            GpuAccess access, const ucp_config_t* config) {
  ucp_params_t wanted{};
  wanted.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS |
                      UCP_PARAM_FIELD_MT_WORKERS_SHARED;
  // Other threads register GPU memory while the worker runs.
  wanted.mt_workers_shared = access != GpuAccess::none ? 1 : 0;
  wanted.features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP;
  wanted.estimated_num_eps = options.n_pes;
  ucp_context_h context = nullptr;
  // The oldest version whose calls are used, whatever the headers' is.
  ucx.check(ucx.ucp_init_version(1, 13, &wanted, config, &context), kAction);
  return {context, ucx.ucp_cleanup};
}

bool is_set(const std::string& setting) {
  return std::getenv(("UCX_" + setting).c_str()) != nullptr;
}

bool has_cuda(const UcxLibrary& ucx, ucp_context_h context) {
  ucp_context_attr_t facts{};
  facts.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
  return ucx.ucp_context_query(context, &facts) == UCS_OK &&
         (facts.memory_types >> UCS_MEMORY_TYPE_CUDA & 1) != 0;
}

std::shared_ptr<ucp_context> open_context(const UcxLibrary& ucx, const UcxOptions& options,
                                          GpuAccess access) {
  ucp_config_t* read = nullptr;
  ucx.check(ucx.ucp_config_read(nullptr, nullptr, &read), "read the UCX_* settings");
  const std::shared_ptr<ucp_config_t> config(read, ucx.ucp_config_release);
  const auto set = [&](const std::string& name, const std::string& value) {
    ucx.check(ucx.ucp_config_modify(read, name.c_str(), value.c_str()), kAction);
  };
  const auto set_default = [&](const std::string& name, const std::string& value) {
    if (!is_set(name)) set(name, value);
  };

  const char* const comma = options.nic.empty() || options.interfaces.empty() ? "" : ",";
  const std::string devices = options.nic + comma + options.interfaces;
  if (!devices.empty() && !is_set("NET_DEVICES")) {
    set("NET_DEVICES", devices);
    // This release cannot connect over loopback. Shared memory then serves, if it may report
    // faults.
    if (devices == "lo" && ucx.version == "1.20.1") set_default("MM_ERROR_HANDLING", "y");
    if (ucx.skips_bridges && !is_set("TCP_BRIDGE_ENABLE"))
      set(ucx.tcp_prefix + "BRIDGE_ENABLE", "y");
  }
  if (ucx.enters_primary_context) set("TLS", narrow_transports(ucx.transports_in(read), access));
  // With its cache, UCX calls the driver under a lock that the worker takes for every
  // rendezvous.
  if (access != GpuAccess::none) set_default("RCACHE_ENABLE", "n");
  // Its other schemes may pass GPU memory through buffers of its own.
  if (access == GpuAccess::rdma) set_default("RNDV_SCHEME", "get_zcopy");

  auto context = create_context(ucx, options, access, read);
  if (access != GpuAccess::none && !has_cuda(ucx, context.get())) {
    context.reset();
    return open_context(ucx, options, GpuAccess::none);
  }
  const std::string resources = ucx.resources_of(context.get());
  const auto has = [&](const std::string& part) {
    return resources.find(part) != std::string::npos;
  };
  // UCX would go on with TCP, on this PE alone.
  if (options.insists_on_nic() && !has("/" + options.nic + " "))
    fail(Errc::system, "UCX does not offer it; see `ucx_info -d` and UCX_TLS");
  if (is_set("TCP_TX_SEG_SIZE") || is_set("TCP_RX_SEG_SIZE") || !has(" tcp/")) {
    return context;
  }

  // By default UCX copies what it sends by TCP, and makes a system call for every 8 KiB. It warns
  // of a setting that no device takes, hence the first context.
  context.reset();
  for (const char* name : {"TX_SEG_SIZE", "RX_SEG_SIZE"}) set(ucx.tcp_prefix + name, "256K");
  if (options.nic.empty() || is_set("NET_DEVICES")) set_default("ZCOPY_THRESH", "64K");
  return create_context(ucx, options, access, read);
}

}  // namespace

UcxWorker::UcxWorker(const UcxLibrary& ucx, const UcxOptions& options)
    : ucx_(ucx), context_(open_context(ucx, options, options.gpu_access)) {
  ucp_worker_params_t wanted{};
  wanted.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  wanted.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  ucx.check(ucx.ucp_worker_create(context_.get(), &wanted, &worker), kAction);
  worker_.reset(worker, ucx.ucp_worker_destroy);
  if (!options.wake_up || !has_wake_up(ucx.resources_of(context_.get())) ||
      ucx.ucp_worker_get_efd(worker, &events_) != UCS_OK) {
    events_ = kNoWakeUp;
  }
}

std::vector<std::byte> UcxWorker::address() const {
  ucp_address_t* packed = nullptr;
  size_t bytes = 0;
  ucx_.check(ucx_.ucp_worker_get_address(get(), &packed, &bytes), kAction);
  const auto* const begin = reinterpret_cast<const std::byte*>(packed);
  std::vector<std::byte> address(begin, begin + bytes);
  ucx_.ucp_worker_release_address(get(), packed);
  return address;
}

bool UcxWorker::takes_gpu_memory() const { return has_cuda(ucx_, context_.get()); }

std::shared_ptr<UcxWorker::Registration> UcxWorker::register_memory(Extent extent,
                                                                    bool on_gpu) const {
  ucp_mem_map_params_t wanted{};
  wanted.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
  wanted.address = extent.begin;
  wanted.length = extent.bytes;
  wanted.memory_type = memory_type(on_gpu);
  ucp_mem_h handle = nullptr;
  if (ucx_.ucp_mem_map(context_.get(), &wanted, &handle) != UCS_OK) return nullptr;
  return std::make_shared<Registration>(Registration{
      {handle, [this](ucp_mem_h mapped) { ucx_.ucp_mem_unmap(context_.get(), mapped); }},
      on_gpu ? ucx_.domains_of(context_.get(), handle) : 0});
}

int UcxWorker::prepare_to_sleep() const {
  if (events_ == kNoWakeUp) return kNoWakeUp;
  const ucs_status_t status = ucx_.ucp_worker_arm(get());
  return status == UCS_OK ? events_ : status == UCS_ERR_BUSY ? kBusy : kNoWakeUp;
}

}  // namespace oneside::network
