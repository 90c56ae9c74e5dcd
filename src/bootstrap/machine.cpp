#include "bootstrap/machine.hpp"

#include <sys/utsname.h>

#include <cstring>
#include <fstream>

#include "platform/error.hpp"

namespace oneside {
namespace {

constexpr std::string_view kRemedy =
    "Oneside joins the PEs of one machine, so start them all on one";

std::string_view name_of(const Machine& machine) {
  return {machine.host_name.data(), ::strnlen(machine.host_name.data(), machine.host_name.size())};
}

}  // namespace

Machine Machine::here() {
  Machine machine;
  utsname system{};
  ::uname(&system);
  std::string_view(system.nodename).copy(machine.host_name.data(), machine.host_name.size());
  std::ifstream boot_id("/proc/sys/kernel/random/boot_id");
  if (!boot_id.getline(machine.boot_id.data(), machine.boot_id.size())) {
    machine.boot_id = machine.host_name;
  }
  return machine;
}

void require_one_machine(const Machine& first, const Machine& second) {
  if (first.boot_id == second.boot_id) return;
  fail(Errc::unsupported, "this job spans machines ({} and {}); {}", name_of(first),
       name_of(second), kRemedy);
}

void require_one_machine(std::string_view launcher, int local_pes, int n_pes) {
  if (local_pes >= n_pes) return;
  fail(Errc::unsupported, "this job spans machines ({} put {} of its {} PEs here); {}", launcher,
       local_pes, n_pes, kRemedy);
}

}  // namespace oneside
