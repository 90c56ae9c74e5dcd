#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <exception>

#include "bootstrap/bootstrap.hpp"
#include "platform/error.hpp"
#include "platform/first_failure.hpp"

namespace oneside {

/// Runs `step` on every PE. If it throws Error on any, this throws the lowest such PE's on all, so
/// that they can undo their work and go on together.
template <class Step>
void all_or_none(Bootstrap& bootstrap, Step step) {
  std::optional<int> code;
  std::array<char, 256> text{};
  try {
    step();
  } catch (const Error& error) {
    code = static_cast<int>(error.code());
    std::strncpy(text.data(), error.what(), text.size() - 1);
  }
  const auto first = first_failure(bootstrap.pe(), code, [&](uint64_t word) {
    return std::ranges::max(bootstrap.allgather(word));
  });
  if (!first) return;
  throw Error(static_cast<Errc>(first->code), bootstrap.allgather(text)[first->rank].data());
}

}  // namespace oneside
