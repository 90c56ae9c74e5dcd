#include "bootstrap/node.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>

#include <cstring>
#include <fstream>

#include "bootstrap/credentials.hpp"

namespace oneside {

Node Node::here() {
  Node node;
  utsname system{};
  ::uname(&system);
  std::string_view(system.nodename).copy(node.host_name.data(), node.host_name.size());
  std::string boot_id;
  if (!std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), boot_id)) {
    boot_id = system.nodename;
  }
  struct stat network {};
  ::stat("/proc/thread-self/ns/net", &network);
  node.id = JobCredentials::derived_from(boot_id + " " + std::to_string(network.st_ino)).name;
  return node;
}

std::string_view Node::name() const {
  return {host_name.data(), ::strnlen(host_name.data(), host_name.size())};
}

}  // namespace oneside
