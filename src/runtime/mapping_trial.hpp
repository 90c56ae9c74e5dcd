#pragma once

#include "bootstrap/bootstrap.hpp"
#include "topology/hardware.hpp"

namespace oneside {

/// Tries to map each member of the bootstrap's island that `facts` say that this PE can, and
/// corrects them. If any PE finds one wrong, one line says so. Both lists are by rank. Collective.
void confirm_by_trial(Bootstrap& bootstrap, const Hardware& hardware, const Hardware::Peer& me,
                      const std::vector<Hardware::Peer>& peers, std::span<PeerFacts> facts);

}  // namespace oneside
