// A mock of libfabric 2's providers efa and cxi, for one thread. It has the modes and options that
// their manuals give them, and aborts on any use that those forbid. It refuses every third
// operation for a while, and carries out the latest first.

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace {

#define REQUIRE(condition) \
  ((condition) ? void() : (std::fputs("mock libfabric: " #condition "\n", stderr), std::abort()))

struct Device;

struct Region {
  fid_mr handle;
  Device* device;
  iovec memory;
  uint64_t access;
  bool usable;
};

/// A domain with its one endpoint, queue and address vector, which all have it as their context.
struct Device {
  bool is_efa;
  fid_domain domain{};
  fid_av vector{};
  fid_cq queue{};
  fid_ep endpoint{};
  bool is_enabled = false;
  bool may_call_cuda = true;
  int bound_regions = 0;
  int posts = 0;
  std::map<uint64_t, Region> regions = {};
  std::vector<Device*> peers = {};
  std::vector<std::pair<void*, std::function<bool()>>> work = {};  ///< Each tells if it worked.
  std::deque<std::pair<iovec, void*>> receives = {};
  std::deque<std::string> unexpected = {};
  std::deque<void*> failures = {};
};

template <class Handle>
Device& device_of(Handle* handle) {
  return *static_cast<Device*>(reinterpret_cast<fid*>(handle)->context);
}

bool allows(const Region& region, const char* begin, size_t bytes, uint64_t access) {
  const size_t offset = begin - static_cast<char*>(region.memory.iov_base);
  return region.usable && (region.access & access) != 0 && offset <= region.memory.iov_len &&
         bytes <= region.memory.iov_len - offset;
}

char* checked(const iovec& buffer, void* descriptor, uint64_t access) {
  auto* const begin = static_cast<char*>(buffer.iov_base);
  REQUIRE(descriptor && allows(*static_cast<Region*>(descriptor), begin, buffer.iov_len, access));
  return begin;
}

ssize_t post(Device& device, void* context, std::function<bool()> work) {
  REQUIRE(device.is_enabled);
  if (++device.posts % 3 == 0) return -FI_EAGAIN;
  std::memset(context, 0xff, sizeof(fi_context2));
  device.work.emplace_back(context, std::move(work));
  return 0;
}

template <bool kWrites>
ssize_t transfer(fid_ep* endpoint, const fi_msg_rma* what, uint64_t flags) {
  REQUIRE(!kWrites || (flags & FI_DELIVERY_COMPLETE) != 0);
  char* const local = checked(*what->msg_iov, *what->desc, kWrites ? FI_WRITE : FI_READ);
  Device& peer = *device_of(endpoint).peers.at(what->addr);
  return post(device_of(endpoint), what->context, [&peer, local, to = *what->rma_iov] {
    const auto found = peer.regions.find(to.key);
    if (found == peer.regions.end()) return false;
    char* const remote = peer.is_efa ? reinterpret_cast<char*>(to.addr)
                                     : static_cast<char*>(found->second.memory.iov_base) + to.addr;
    if (!allows(found->second, remote, to.len, kWrites ? FI_REMOTE_WRITE : FI_REMOTE_READ))
      return false;
    std::memcpy(kWrites ? remote : local, kWrites ? local : remote, to.len);
    return true;
  });
}

ssize_t send_message(fid_ep* endpoint, const fi_msg* what, uint64_t /*flags*/) {
  const char* const from = checked(*what->msg_iov, *what->desc, FI_SEND);
  Device& peer = *device_of(endpoint).peers.at(what->addr);
  return post(device_of(endpoint), what->context, [&peer, from, bytes = what->msg_iov->iov_len] {
    peer.unexpected.emplace_back(from, bytes);
    return true;
  });
}

ssize_t read_queue(fid_cq* queue, void* entries, size_t /*count*/) {
  Device& device = device_of(queue);
  auto& entry = *static_cast<fi_cq_msg_entry*>(entries);
  if (!device.failures.empty()) return -FI_EAVAIL;
  if (!device.unexpected.empty() && !device.receives.empty()) {
    const auto [buffer, context] = device.receives.front();
    const std::string& message = device.unexpected.front();
    REQUIRE(message.size() <= buffer.iov_len);
    entry = {context, FI_RECV, message.copy(static_cast<char*>(buffer.iov_base), message.size())};
    device.receives.pop_front();
    device.unexpected.pop_front();
    return 1;
  }
  if (device.work.empty()) return -FI_EAGAIN;
  const auto [context, work] = std::move(device.work.back());
  device.work.pop_back();
  entry = {context, 0, 0};
  if (work()) return 1;
  device.failures.push_back(context);
  return -FI_EAVAIL;
}

ssize_t read_error(fid_cq* queue, fi_cq_err_entry* entry, uint64_t /*flags*/) {
  // With the source's address, which came after the oldest headers.
  std::memset(static_cast<void*>(entry), 0, offsetof(fi_cq_err_entry, err_data_size) + 16);
  entry->op_context = device_of(queue).failures.front();
  entry->err = FI_EACCES;
  device_of(queue).failures.pop_front();
  return 1;
}

int close_object(fid* object) {
  if (object->fclass == FI_CLASS_FABRIC) {
    delete reinterpret_cast<fid_fabric*>(object);
  } else if (object->fclass == FI_CLASS_MR) {
    Region& region = *reinterpret_cast<Region*>(object);
    Device& device = *region.device;
    REQUIRE(!device.is_efa || (region.access & FI_RECV) == 0 || device.receives.empty());
    if (!device.is_efa) --device.bound_regions;
    device.regions.erase(uint64_t{region.handle.key});
  } else if (object->fclass == FI_CLASS_EP) {
    if (device_of(object).bound_regions != 0) return -FI_EBUSY;
    device_of(object).is_enabled = false;
    device_of(object).receives.clear();
  } else if (object->fclass == FI_CLASS_DOMAIN) {
    REQUIRE(device_of(object).regions.empty() && !device_of(object).is_enabled);
    delete &device_of(object);
  }
  return 0;
}

fi_ops* common_operations() {
  static fi_ops table{};
  table.size = sizeof table;
  table.close = close_object;
  table.bind = [](fid* object, fid*, uint64_t) {
    if (object->fclass != FI_CLASS_MR) return 0;
    REQUIRE(!device_of(object).is_efa);
    ++device_of(object).bound_regions;
    return 0;
  };
  table.control = [](fid* object, int command, void*) {
    if (command != FI_ENABLE) return -FI_ENOSYS;
    if (object->fclass == FI_CLASS_EP) device_of(object).is_enabled = true;
    if (object->fclass == FI_CLASS_MR) reinterpret_cast<Region*>(object)->usable = true;
    return 0;
  };
  return &table;
}

template <class Handle>
int hand_out(Handle& handle, size_t kind, Device& device, Handle** result) {
  handle.fid = {kind, &device, common_operations()};
  *result = &handle;
  return 0;
}

int register_region(fid* domain, const fi_mr_attr* wanted, uint64_t /*flags*/, fid_mr** result) {
  static uint64_t last_key = 0;
  Device& device = device_of(domain);
  REQUIRE(wanted->iface == FI_HMEM_SYSTEM || !device.may_call_cuda);
  if (wanted->mr_iov->iov_len > size_t{1} << 30) return -FI_ENOMEM;
  Region& region = device.regions[++last_key];
  region = {{{}, &region, last_key}, &device, *wanted->mr_iov, wanted->access, device.is_efa};
  return hand_out(region.handle, FI_CLASS_MR, device, result);
}

int set_option(fid* endpoint, int /*level*/, int option, const void* value, size_t bytes) {
  Device& device = device_of(endpoint);
  REQUIRE(!device.is_enabled && bytes == sizeof(bool));
  // This efa keeps no order within a write, and this cxi lacks the GDRCopy that it would need.
  if (option != 10 || !device.is_efa) return -FI_EOPNOTSUPP;
  device.may_call_cuda = *static_cast<const bool*>(value);
  return 0;
}

int open_endpoint(fid_domain* domain, fi_info* /*info*/, fid_ep** result, void* /*context*/) {
  static fi_ops_ep options{};
  static fi_ops_cm names{};
  static fi_ops_msg messages{};
  static fi_ops_rma transfers{};
  options.setopt = set_option;
  names.getname = [](fid* endpoint, void* name, size_t* bytes) {
    std::memcpy(name, &endpoint->context, *bytes = sizeof endpoint->context);
    return 0;
  };
  messages.sendmsg = send_message;
  messages.recv = [](fid_ep* at, void* to, size_t bytes, void* descriptor, fi_addr_t,
                     void* context) {
    checked({to, bytes}, descriptor, FI_RECV);
    device_of(at).receives.emplace_back(iovec{to, bytes}, context);
    return ssize_t{0};
  };
  transfers.readmsg = transfer<false>;
  transfers.writemsg = transfer<true>;
  fid_ep& endpoint = device_of(domain).endpoint;
  endpoint.ops = &options;
  endpoint.cm = &names;
  endpoint.msg = &messages;
  endpoint.rma = &transfers;
  return hand_out(endpoint, FI_CLASS_EP, device_of(domain), result);
}

int open_domain(fid_fabric* /*fabric*/, fi_info* info, fid_domain** result, void* /*context*/) {
  static fi_ops_domain objects{};
  static fi_ops_mr memory{};
  static fi_ops_av vector{};
  static fi_ops_cq queue{};
  REQUIRE(std::strcmp(info->fabric_attr->name, "efa-direct") != 0);
  objects.endpoint = open_endpoint;
  objects.av_open = [](fid_domain* domain, fi_av_attr*, fid_av** it, void*) {
    return hand_out(device_of(domain).vector, FI_CLASS_AV, device_of(domain), it);
  };
  objects.cq_open = [](fid_domain* domain, fi_cq_attr* shape, fid_cq** it, void*) {
    if (shape->wait_obj != FI_WAIT_NONE) return -FI_ENOSYS;
    return hand_out(device_of(domain).queue, FI_CLASS_CQ, device_of(domain), it);
  };
  memory.regattr = register_region;
  vector.insert = [](fid_av* av, const void* address, size_t, fi_addr_t* name, uint64_t, void*) {
    *name = device_of(av).peers.size();
    device_of(av).peers.push_back(*static_cast<Device* const*>(address));
    return 1;
  };
  queue.read = read_queue;
  queue.readerr = read_error;
  auto* const device = new Device{std::strcmp(info->fabric_attr->prov_name, "efa") == 0};
  device->domain.ops = &objects;
  device->domain.mr = &memory;
  device->vector.ops = &vector;
  device->queue.ops = &queue;
  return hand_out(device->domain, FI_CLASS_DOMAIN, *device, result);
}

struct Info {
  fi_info head;
  fi_tx_attr tx;
  fi_rx_attr rx;
  fi_ep_attr ep;
  fi_domain_attr domain;
  fi_fabric_attr fabric;
};

}  // namespace

uint32_t fi_version() { return FI_VERSION(2, 6); }
const char* fi_strerror(int error) { return std::strerror(error); }

fi_info* fi_dupinfo(const fi_info* info) {
  Info* const copy = info != nullptr ? new Info(*reinterpret_cast<const Info*>(info)) : new Info{};
  if (info != nullptr) copy->fabric.prov_name = ::strdup(copy->fabric.prov_name);
  copy->head.next = nullptr;
  copy->head.tx_attr = &copy->tx;
  copy->head.rx_attr = &copy->rx;
  copy->head.ep_attr = &copy->ep;
  copy->head.domain_attr = &copy->domain;
  copy->head.fabric_attr = &copy->fabric;
  return &copy->head;
}

void fi_freeinfo(fi_info* info) {
  if (info == nullptr) return;
  fi_freeinfo(info->next);
  std::free(info->fabric_attr->prov_name);
  delete reinterpret_cast<Info*>(info);
}

int fi_getinfo(uint32_t /*version*/, const char* /*node*/, const char* /*service*/,
               uint64_t /*flags*/, const fi_info* hints, fi_info** info) {
  const std::string provider = hints->fabric_attr->prov_name;
  const int mode =
      FI_MR_ALLOCATED | FI_MR_PROV_KEY |
      (provider == "efa" ? FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_HMEM : FI_MR_ENDPOINT);
  if ((hints->domain_attr->mr_mode & mode) != mode || hints->tx_attr->msg_order != 0)
    return -FI_ENODATA;
  const char* const all[][3] = {{"efa", "efa-direct", "rdmap16s27-rdm"},
                                {"efa", "efa", "rdmap16s2-rdm"},
                                {"efa", "efa", "rdmap16s27-rdm"},
                                {"cxi", "cxi", "cxi0"},
                                {"cxi", "cxi", "cxi1"}};
  *info = nullptr;
  fi_info** end = info;
  for (const auto& [name, fabric, domain] : all) {
    if (provider != name) continue;
    fi_info& found = *(*end = fi_dupinfo(hints));
    found.fabric_attr->name = const_cast<char*>(fabric);
    found.domain_attr->name = const_cast<char*>(domain);
    found.domain_attr->mr_mode = mode;
    found.ep_attr->max_msg_size = size_t{1} << 30;
    end = &found.next;
  }
  return *info != nullptr ? 0 : -FI_ENODATA;
}

int fi_fabric(fi_fabric_attr* /*attr*/, fid_fabric** fabric, void* /*context*/) {
  static fi_ops_fabric objects{};
  objects.domain = open_domain;
  *fabric = new fid_fabric{{FI_CLASS_FABRIC, nullptr, common_operations()}, &objects, 0};
  return 0;
}
