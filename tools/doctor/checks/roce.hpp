#pragma once

#include <vector>

#include "doctor/node.hpp"

namespace oneside::doctor {

/// The indexes of a port's GIDs that a job here can route by: RoCE v2, not link-local, and on an
/// interface of this network namespace.
std::vector<int> routable_gids(const Node& node, const Nic& nic);

}  // namespace oneside::doctor
