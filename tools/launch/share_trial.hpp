#pragma once

#include <cstdint>

// What the processes of a trial of MPS shares have in common. Plain data, in pinned host memory.

namespace oneside {

/// The clients that an MPS server takes on one GPU, with every driver since Volta.
inline constexpr int kMostMpsClients = 48;

struct ShareTrial {
  uint32_t failed;                     ///< Set once it is clear that the shares do not fit.
  uint32_t ready;                      ///< The clients that have their CUDA context.
  uint32_t resident[kMostMpsClients];  ///< The last round in which a client's whole grid ran.
};

struct ShareRound {
  ShareTrial* trial;
  int client;
  int clients;
  uint32_t number;
};

}  // namespace oneside
