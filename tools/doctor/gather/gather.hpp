#pragma once

#include <string>

#include "doctor/facts.hpp"
#include "platform/units.hpp"

namespace oneside::doctor {

struct LiveOptions {
  Seconds patience{1.6};  ///< For the NVIDIA driver's libraries.
  bool try_registration = false;
};

/// Examines this node. Call it before the process has other threads.
Facts gather_live(const LiveOptions& options);

/// Reads the files under `root`, and this process's environment, and nothing else.
Facts gather_tree(const std::string& root);

}  // namespace oneside::doctor
