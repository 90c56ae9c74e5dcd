#pragma once

#include "bootstrap/bootstrap_info.hpp"

namespace oneside {

/// What one PE tells the others, through whatever already connects them, so that they can
/// bootstrap.
struct RootAddress {
  JobCredentials credentials;
  NodeId node;
  std::array<IpAddress, 4> addresses;  ///< Those that are not needed are zero.

  static RootAddress make(const Settings& settings);

  BootstrapInfo to_info(int pe, int n_pes, bool may_span, std::string origin,
                        const Settings& settings) const;
};

}  // namespace oneside
