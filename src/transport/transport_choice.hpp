#pragma once

#include "transport/provider.hpp"

// Which transports a job tries, and why.

namespace oneside::network {

/// What bears on the choice. Each field is a set of bits, so that the PEs of a job all come to one
/// choice from the union of theirs.
struct TransportWishes {
  uint32_t insisted = 0;
  uint32_t preferred = 0;
  uint32_t fabrics = 0;
  uint32_t ucx_variables = 0;  ///< Those that choose a network, and are set.

  /// One PE's. Throws if ONESIDE_TRANSPORT names no transport.
  static TransportWishes of(const Settings& settings, Fabric fabric);
  TransportWishes operator|(const TransportWishes& other) const;
};

struct TransportChoice {
  std::vector<Provider> providers;  ///< Best first.
  std::string why;                  ///< For the first.
  std::string why_no_nic = {};      ///< If not empty, they must leave the planned NICs alone.
};

/// Throws if the PEs insist on different transports.
TransportChoice choose_transports(const TransportWishes& wishes, bool on_one_node);

/// Whether kernels are to drive the NIC of a verbs transport: `on` insists, `automatic` prefers.
Choice wants_ibgda(const Settings& settings);

}  // namespace oneside::network
