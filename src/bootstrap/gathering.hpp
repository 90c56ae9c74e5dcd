#pragma once

#include <vector>

#include "bootstrap/socket.hpp"
#include "bootstrap/ticket.hpp"

namespace oneside {

/// Waits until every PE has come, and returns this PE's sockets, by PE: on PE 0 one to each of the
/// others, elsewhere only that to PE 0. If they do not all come, those who did throw one error.
///
/// PE 0 stops listening before it lets anyone go on, so the next meeting can use the same token.
std::vector<Socket> gather(const Ticket& ticket, Seconds timeout);

}  // namespace oneside
