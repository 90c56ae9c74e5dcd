#include "bootstrap/pe_list.hpp"

namespace oneside {

std::string name_pes(std::span<const int> pes) {
  std::string text = pes.size() == 1 ? "PE " : "PEs ";
  constexpr size_t most_runs = 100;
  for (size_t first = 0, runs = 0; first < pes.size(); ++runs) {
    if (runs == most_runs) return text + " and " + std::to_string(pes.size() - first) + " more";
    size_t last = first;
    while (last + 1 < pes.size() && pes[last + 1] == pes[last] + 1) ++last;
    text += (first == 0 ? "" : ", ") + std::to_string(pes[first]);
    if (last > first) text += "-" + std::to_string(pes[last]);
    first = last + 1;
  }
  return text;
}

}  // namespace oneside
