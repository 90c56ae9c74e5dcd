#pragma once

#include <string>
#include <vector>

#include "doctor/report.hpp"

namespace oneside::doctor {

/// One node, judged.
struct NodeReport {
  std::string name;  ///< Of its capture, made printable.
  Node node;
  Report report;
};

/// Something on which nodes disagree.
struct Difference {
  struct Group {
    std::string value;
    Strings nodes;
  };
  std::string what;
  std::vector<Group> groups;  ///< Largest first.

  /// Whether the first group is larger than any other, which makes the others the odd ones.
  bool has_usual() const { return groups[0].nodes.size() > groups[1].nodes.size(); }
};

/// Leaves out what varies between healthy nodes: PCI addresses, free memory and idle link speeds.
std::vector<Difference> differences_between(const std::vector<NodeReport>& members);

/// The nodes that are outside the usual group of some difference.
Strings odd_nodes(const std::vector<Difference>& differences);

/// For each check and capability, the worst that any node has, with those nodes' names.
Report worst_of(const std::vector<NodeReport>& members);

}  // namespace oneside::doctor
