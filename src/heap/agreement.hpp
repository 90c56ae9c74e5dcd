#pragma once

#include <array>
#include <cstring>
#include <exception>

#include "bootstrap/bootstrap.hpp"
#include "platform/error.hpp"

namespace oneside {

/// Runs `step` on every PE. If it throws Error on any, this throws the lowest such PE's on all, so
/// that they can undo their work and go on together.
template <class Step>
void all_or_none(Bootstrap& bootstrap, Step step) {
  struct Failure {
    Errc code;
    std::array<char, 252> text;
  } mine{};
  uint8_t failed = 0;
  try {
    step();
  } catch (const Error& error) {
    failed = 1;
    mine.code = error.code();
    std::strncpy(mine.text.data(), error.what(), mine.text.size() - 1);
  }
  const std::vector<uint8_t> failures = bootstrap.allgather(failed);
  for (int pe = 0; pe < bootstrap.n_pes(); ++pe) {
    if (failures[pe] == 0) continue;
    const Failure first = bootstrap.allgather(mine)[pe];
    throw Error(first.code, first.text.data());
  }
}

}  // namespace oneside
