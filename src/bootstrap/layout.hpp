#pragma once

#include <set>
#include <string>
#include <vector>

#include "bootstrap/address.hpp"
#include "bootstrap/machine.hpp"
#include "bootstrap/socket.hpp"

namespace oneside {

/// Where the PEs of a job are, and the tree that joins their machines.
struct JobLayout {
  static constexpr int kFanOut = 8;

  struct Site {
    Machine machine;
    TcpEnd door;  ///< Where it waits for its parent's call.
  };

  std::vector<Site> sites;          ///< By machine. They are in the order of their first PEs.
  std::vector<int32_t> machine_of;  ///< By PE.
  int32_t root = 0;

  static JobLayout of_one_machine(int n_pes) {
    return {{Site{Machine::here(), {}}}, std::vector<int32_t>(n_pes), 0};
  }

  int n_machines() const { return static_cast<int>(sites.size()); }
  /// -1 for the root.
  int parent_of(int machine) const;
  std::vector<int> children_of(int machine) const;

  // These are ascending.
  std::vector<int> pes_on(int machine) const;
  /// Those on `machine` and on every machine below it.
  std::vector<int> pes_under(int machine) const;

  /// The interfaces of this machine, which is `machine`, that lead to where the job's machines have
  /// listened for each other. For a job on one machine, loopback.
  std::set<std::string> interfaces_on(int machine) const;

  /// "PEs 4-7 on node2".
  std::string describe(int machine) const;

  bool send(const Socket& socket, Deadline deadline) const;
  /// False too unless what comes is a layout of `n_pes`.
  bool receive(const Socket& socket, int n_pes, Deadline deadline);
};

}  // namespace oneside
