#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace oneside {

using NodeId = std::array<uint8_t, 16>;

/// Tells nodes apart, in a form that can be sent between them. A network namespace counts as a
/// node, since processes in two of them cannot pass each other descriptors.
struct Node {
  NodeId id{};
  std::array<char, 40> host_name{};  ///< For people; containers on one node differ in it.

  static Node here();
  std::string_view name() const;
};

}  // namespace oneside
