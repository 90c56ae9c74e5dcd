#include "bootstrap/layout.hpp"

#include <fmt/core.h>

#include "bootstrap/pe_list.hpp"

namespace oneside {
namespace {

template <class Wanted>
std::vector<int> pes_where(const JobLayout& layout, Wanted wanted) {
  std::vector<int> pes;
  for (size_t pe = 0; pe < layout.machine_of.size(); ++pe) {
    if (wanted(layout.machine_of[pe])) pes.push_back(static_cast<int>(pe));
  }
  return pes;
}

}  // namespace

int JobLayout::parent_of(int machine) const {
  if (machine == root) return -1;
  const int place = (machine - root + n_machines()) % n_machines();
  return ((place - 1) / kFanOut + root) % n_machines();
}

std::vector<int> JobLayout::children_of(int machine) const {
  std::vector<int> children;
  for (int other = 0; other < n_machines(); ++other) {
    if (parent_of(other) == machine) children.push_back(other);
  }
  return children;
}

std::vector<int> JobLayout::pes_on(int machine) const {
  return pes_where(*this, [&](int other) { return other == machine; });
}

std::vector<int> JobLayout::pes_under(int machine) const {
  return pes_where(*this, [&](int other) {
    while (other >= 0 && other != machine) other = parent_of(other);
    return other == machine;
  });
}

std::set<std::string> JobLayout::interfaces_on(int machine) const {
  if (n_machines() == 1) return {"lo"};
  // Machines may have reached the root over different networks, so each needs a way to them all.
  std::set<IpAddress> sources;
  for (int other = 0; other < n_machines(); ++other) {
    if (other == root) continue;
    const IpAddress& door = sites[other].door.address;
    if (const auto source = other == machine ? door : source_toward(door)) sources.insert(*source);
  }
  std::set<std::string> names;
  for (const IpAddress& source : sources) names.insert(interface_with(source));
  names.erase("");
  return names;
}

std::string JobLayout::describe(int machine) const {
  return fmt::format("{} on {}", name_pes(pes_on(machine)), sites[machine].machine.name());
}

bool JobLayout::send(const Socket& socket, Deadline deadline) const {
  return socket.send_list(sites, deadline) && socket.send_list(machine_of, deadline) &&
         socket.send(bytes_of(root), deadline);
}

bool JobLayout::receive(const Socket& socket, int n_pes, Deadline deadline) {
  const auto exists = [&](int machine) { return machine >= 0 && machine < n_machines(); };
  return socket.receive_list(sites, n_pes, deadline) &&
         socket.receive_list(machine_of, n_pes, deadline) &&
         socket.receive(writable_bytes_of(root), deadline) && std::ssize(machine_of) == n_pes &&
         exists(root) && std::ranges::all_of(machine_of, exists);
}

}  // namespace oneside
