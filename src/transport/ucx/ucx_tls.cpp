#include "transport/ucx/ucx_tls.hpp"

#include <algorithm>
#include <sstream>
#include <vector>

namespace oneside::network {
namespace {

struct TransportList {
  bool excludes;
  std::vector<std::string> names;

  explicit TransportList(std::string_view tls) : excludes(tls.starts_with('^')) {
    std::istringstream list{std::string(tls.substr(excludes ? 1 : 0))};
    for (std::string name; std::getline(list, name, ',');) names.push_back(name);
    if (excludes || !(names.empty() || has("all"))) return;
    excludes = true;
    names.clear();
  }

  /// A backslash in front only tells UCX that the name is no alias.
  static bool is(std::string_view entry, std::string_view name) {
    return entry.substr(entry.starts_with('\\') ? 1 : 0) == name;
  }
  bool has(std::string_view name) const {
    return std::ranges::any_of(names, [&](const std::string& entry) { return is(entry, name); });
  }
  void leave_out(std::string_view name) {
    std::erase_if(names, [&](const std::string& entry) { return is(entry, name); });
    if (excludes) names.emplace_back(name);
  }
};

}  // namespace

std::string narrow_transports(std::string_view tls, GpuAccess access) {
  if (access == GpuAccess::any_copy) return std::string(tls);
  TransportList list(tls);
  // "cuda" stands for the other three. UCX registers GPU memory through cuda_copy.
  if (!list.excludes)
    std::ranges::replace(list.names, std::string("cuda"), std::string("cuda_copy"));
  list.leave_out("cuda_ipc");
  list.leave_out("gdr_copy");
  if (access == GpuAccess::none) list.leave_out("cuda_copy");
  std::string text;
  for (const std::string& name : list.names) text += (text.empty() ? "" : ",") + name;
  return list.excludes ? "^" + text : text.empty() ? "self" : text;
}

bool allows_tcp(std::string_view tls) {
  const TransportList list(tls);
  return list.has("tcp") != list.excludes;
}

bool has_wake_up(std::string_view resources) {
  // EFA has no completion events, and UCX uses it all the same. It offers SRD and UD, and no RC.
  const auto has = [&](const char* name) { return resources.find(name) != std::string_view::npos; };
  return !has(" srd/") && (!has(" ud_verbs/") || has(" rc_"));
}

}  // namespace oneside::network
