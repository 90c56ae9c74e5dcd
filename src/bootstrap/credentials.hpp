#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace oneside {

/// Names one job and authenticates its processes. Anyone may see the name; the key is never sent.
struct JobCredentials {
  std::array<uint8_t, 16> name{};
  std::array<uint8_t, 16> key{};

  static JobCredentials random();
  /// The same credentials in every process that knows `facts`, which are all that keeps it secret.
  static JobCredentials derived_from(std::string_view facts);

  /// Name and key as one word, for the environment or a launcher's store.
  std::string to_string() const;
  /// Nothing if `text` is not a valid result of to_string().
  static std::optional<JobCredentials> parse(std::string_view text);

  /// SipHash-2-4 of `words` under the key: it shows that one has the key without giving it away.
  uint64_t sign(std::span<const uint64_t> words) const;
};

}  // namespace oneside
