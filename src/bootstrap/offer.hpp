#pragma once

#include <span>

#include "bootstrap/machine.hpp"
#include "bootstrap/ticket.hpp"

namespace oneside {

/// What a PE tells the others through a library that already connects them.
struct Offer {
  Token token;
  Machine machine;

  static Offer make() { return {Token::random(), Machine::here()}; }
};

/// The token that every PE chooses from the same `offers`. Throws if they span machines.
inline Token accept_first(std::span<const Offer> offers) {
  for (const Offer& offer : offers) require_one_machine(offers[0].machine, offer.machine);
  return offers[0].token;
}

}  // namespace oneside
