#pragma once

#include "bootstrap/bootstrap.hpp"
#include "topology/hardware.hpp"

namespace oneside {

/// Tries to map each member of the bootstrap's island that `facts`, which are by rank, say that
/// this PE can, and corrects them. If any PE finds one wrong, one line says so. Collective.
void confirm_by_trial(Bootstrap& bootstrap, const Hardware& hardware, const Hardware::Peer& me,
                      std::span<PeerFacts> facts);

}  // namespace oneside
