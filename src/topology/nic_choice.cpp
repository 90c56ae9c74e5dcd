#include "topology/nic_choice.hpp"

#include <algorithm>

#include "platform/error.hpp"
#include "topology/text.hpp"

namespace oneside {

std::vector<NicEntry> parse_nic_list(std::string_view variable, std::string_view text) {
  std::vector<NicEntry> entries;
  const bool all_excluded = trimmed(text).starts_with('^');
  for (const std::string& item : split(text, ",")) {
    std::string_view rest = item;
    const auto next_part = [&] {
      const std::string_view part = rest.substr(0, rest.find(':'));
      rest.remove_prefix(std::min(part.size() + 1, rest.size()));
      return trimmed(part);
    };
    const auto next_number = [&](int absent) {
      const std::string_view part = next_part();
      const int64_t value = to_integer(part).value_or(0);
      return part.empty() ? absent : value > 0 && value <= 65535 ? static_cast<int>(value) : 0;
    };
    NicEntry& entry = entries.emplace_back();
    entry.excluded = all_excluded || rest.starts_with('^');
    if (rest.starts_with('^')) rest.remove_prefix(1);
    entry.device = next_part();
    entry.port = next_number(-1);
    entry.count = next_number(1);
    if (entry.device.empty() || entry.port == 0 || entry.count == 0 || !rest.empty()) {
      fail(Errc::invalid_argument,
           "{}: '{}' is not NAME, NAME:PORT or NAME:PORT:COUNT with numbers from 1, as in mlx5_0:1",
           variable, item);
    }
  }
  return entries;
}

NicChoice NicChoice::parse(std::string_view list, std::string_view pe_mapping,
                           std::string_view prefix) {
  NicChoice choice{parse_nic_list("NVSHMEM_HCA_LIST", list),
                   parse_nic_list("NVSHMEM_HCA_PE_MAPPING", pe_mapping),
                   std::string(trimmed(prefix))};
  if (std::ranges::any_of(choice.pe_mapping, &NicEntry::excluded)) {
    fail(Errc::invalid_argument,
         "NVSHMEM_HCA_PE_MAPPING: a mapping cannot exclude with ^; use NVSHMEM_HCA_LIST for that");
  }
  return choice;
}

bool NicChoice::allows(const Nic& nic) const {
  const bool inverted = prefix.starts_with('^');
  if (prefix.size() > size_t{inverted} &&
      contains(nic.device, prefix.substr(inverted)) == inverted) {
    return false;
  }
  bool listed = std::ranges::all_of(list, &NicEntry::excluded);
  for (const NicEntry& entry : list) {
    if (!entry.matches(nic)) continue;
    if (entry.excluded) return false;
    listed = true;
  }
  return listed;
}

}  // namespace oneside
