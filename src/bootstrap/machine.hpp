#pragma once

#include <array>
#include <string_view>

namespace oneside {

/// Tells machines apart, in a form that can be sent between them.
struct Machine {
  std::array<char, 40> boot_id{};
  std::array<char, 40> host_name{};  ///< For people; containers on one machine differ in it.

  static Machine here();
};

/// Throws Errc::unsupported unless the two are one machine.
void require_one_machine(const Machine& first, const Machine& second);

/// Throws Errc::unsupported if `launcher` put only `local_pes` of `n_pes` on this machine.
void require_one_machine(std::string_view launcher, int local_pes, int n_pes);

}  // namespace oneside
