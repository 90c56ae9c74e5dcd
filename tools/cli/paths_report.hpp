#pragma once

#include <string>
#include <vector>

#include "platform/settings.hpp"
#include "topology/gpus.hpp"

namespace oneside {

struct PathLine {
  std::string subject;
  std::string words;
};

/// The paths that a job would get here, with one PE on each of `gpus`, or on CPUs if there are
/// none. It loads the transport and GDRCopy, but opens no NIC and no socket.
std::vector<PathLine> describe_paths(const Settings& settings, const std::vector<Gpu>& gpus);

}  // namespace oneside
