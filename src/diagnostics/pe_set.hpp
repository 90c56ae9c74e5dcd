#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "oneside/primitives/team.hpp"

namespace oneside {

/// A team's PEs, as plain data of one size whatever the job's. Any two sets can be told apart, but
/// one that is both irregular and spread over more than kPlaces of its stride cannot be listed.
class PeSet {
 public:
  static constexpr int kPlaces = 1024;

  PeSet() = default;
  explicit PeSet(const Members& members);

  int size() const { return size_; }
  /// Ascending.
  std::optional<std::vector<int>> list() const;
  auto operator<=>(const PeSet&) const = default;

 private:
  uint32_t digest_ = 0;
  uint16_t size_ = 0;
  // Each member is at one of `places_` that lie `stride_` apart.
  uint16_t first_ = 0;
  uint16_t stride_ = 0;
  uint16_t places_ = 0;
  /// A bit for each place that has none. Last, since a status message leaves out trailing zeros.
  std::array<uint8_t, kPlaces / 8> gaps_{};
};

}  // namespace oneside
