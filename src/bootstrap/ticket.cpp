#include "bootstrap/ticket.hpp"

#include "bootstrap/launcher_protocol.hpp"

namespace oneside {

Ticket ticket_from_environment(const Settings& settings) {
  if (const auto token = launcher_token(settings)) {
    return {settings.pe, settings.n_pes, *token, settings.node_size, "oneside run", token};
  }
  return {0, 1, Token::random(), 0, "no launcher"};
}

Ticket ticket_from_mpi(const void*, const Settings&) {
  fail(Errc::unsupported, "starting from MPI is not built yet");
}

Ticket ticket_from_openshmem(const Settings&) {
  fail(Errc::unsupported, "starting from OpenSHMEM is not built yet");
}

}  // namespace oneside
