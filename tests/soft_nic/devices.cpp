#include "devices.hpp"

#include <arpa/inet.h>
#include <netinet/ip.h>

#include <cstring>
#include <fstream>

#include "errors.hpp"
#include "settings.hpp"

namespace soft_nic {
namespace {

constexpr size_t kIpv4Offset = 12;

std::string first_line(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  return line;
}

Gid parse_gid(const std::string& spelling) {
  Gid gid{};
  ::inet_pton(AF_INET6, spelling.c_str(), gid.data());
  return gid;
}

Device read_device(int index, const std::string& name) {
  const std::string directory = text(job_directory(), "/sys/class/infiniband/", name);
  const std::string port = directory + "/ports/1/";
  Device device;
  device.index = index;
  device.name = name;
  std::memcpy(&device.guid, parse_gid(first_line(directory + "/node_guid") + "::").data(), 8);
  device.roce = first_line(port + "link_layer") == "Ethernet";
  device.active = first_line(port + "state").starts_with("4");
  device.lid = std::strtoul(first_line(port + "lid").c_str(), nullptr, 16);
  for (int i = 0;; ++i) {
    const std::string gid = first_line(text(port, "gids/", i));
    if (gid.empty()) return device;
    GidEntry& entry = device.gids.emplace_back();
    entry.gid = parse_gid(gid);
    if (!device.roce) continue;
    const bool v2 = first_line(text(port, "gid_attrs/types/", i)) == "RoCE v2";
    entry.type = v2 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1;
  }
}

/// The Ethernet between the devices is routed, as a cluster's is, and carries only IPv4.
bool is_routable(const GidEntry& entry) {
  return entry.type == IBV_GID_TYPE_ROCE_V2 && entry.gid[0] == 0;
}

bool answers_to(const Device& device, const Address& to) {
  if (!device.roce) return device.lid == to.lid && (!to.global || device.gids[0].gid == to.gid);
  for (const GidEntry& entry : device.gids) {
    if (is_routable(entry) && entry.gid == to.gid) return true;
  }
  return false;
}

iphdr ipv4_header(const Gid& from, const Gid& to, size_t bytes) {
  iphdr header{};
  header.version = 4;
  header.ihl = sizeof header / 4;
  header.tot_len = htons(sizeof header + bytes);
  header.ttl = 64;
  header.protocol = IPPROTO_UDP;
  std::memcpy(&header.saddr, &from[kIpv4Offset], 4);
  std::memcpy(&header.daddr, &to[kIpv4Offset], 4);
  uint16_t words[sizeof header / 2];
  std::memcpy(words, &header, sizeof header);
  uint32_t sum = 0;
  for (const uint16_t word : words) sum += word;
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  header.check = ~sum;
  return header;
}

}  // namespace

const std::vector<Device>& devices() {
  // Never destroyed: the NIC's thread runs on while the process exits.
  static const auto* const all = [] {
    auto* const found = new std::vector<Device>;
    for (int i = 0;; ++i) {
      const std::string name =
          first_line(text(job_directory(), "/sys/class/infiniband_verbs/uverbs", i, "/ibdev"));
      if (name.empty()) return found;
      found->push_back(read_device(i, name));
    }
  }();
  return *all;
}

Route find_route(const Device& from, const Address& to) {
  if (!from.active) return {nullptr, "the port of " + from.name + " is down"};
  if (to.global && !from.has_gid(to.source_gid_index)) return {nullptr, "its GID is empty"};
  if (from.roce && !is_routable(from.gids[to.source_gid_index])) {
    return {nullptr, text("GID ", +to.source_gid_index, " is not RoCE v2 over IPv4")};
  }
  for (const Device& device : devices()) {
    if (device.active && device.roce == from.roce && answers_to(device, to)) return {&device, ""};
  }
  return {nullptr, "no active port has the destination's LID or GID"};
}

RouteHeader route_header(const Device& from, const Address& to, size_t bytes) {
  const Gid& source = from.gids[to.source_gid_index].gid;
  RouteHeader result{};
  if (from.roce) {
    const iphdr header = ipv4_header(source, to.gid, bytes);
    std::memcpy(result.data() + result.size() - sizeof header, &header, sizeof header);
    return result;
  }
  ibv_grh header{};
  header.version_tclass_flow = htonl(6U << 28);
  header.paylen = htons(bytes);
  header.next_hdr = 0x1b;  // InfiniBand's transport header.
  std::memcpy(header.sgid.raw, source.data(), source.size());
  std::memcpy(header.dgid.raw, to.gid.data(), to.gid.size());
  std::memcpy(result.data(), &header, sizeof header);
  return result;
}

}  // namespace soft_nic
