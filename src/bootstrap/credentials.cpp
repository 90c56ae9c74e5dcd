#include "bootstrap/credentials.hpp"

#include <sys/random.h>

#include <bit>
#include <charconv>
#include <vector>

#include "platform/error.hpp"

namespace oneside {
namespace {

enum DerivationLabel : uint64_t { kSecretLabel, kNameLabel, kKeyLabel };

/// 128 bits from `signer`'s key: the signatures of `input` behind each of two counters.
std::array<uint8_t, 16> derive(const JobCredentials& signer, DerivationLabel label,
                               std::vector<uint64_t> input = {}) {
  input.insert(input.begin(), 2 * label);
  const uint64_t low = signer.sign(input);
  ++input.front();
  return std::bit_cast<std::array<uint8_t, 16>>(std::array{low, signer.sign(input)});
}

}  // namespace

JobCredentials JobCredentials::random() {
  JobCredentials credentials;
  if (::getentropy(&credentials, sizeof credentials) != 0) fail_errno("draw a key for the job");
  return credentials;
}

JobCredentials JobCredentials::derived_from(std::string_view facts) {
  // Extract, then expand, as in HKDF. Name and key are separate outputs of a pseudorandom function,
  // so the name, which anyone may see, tells nothing of the key to one who cannot guess the facts.
  std::vector<uint64_t> input(1 + (facts.size() + 7) / 8);
  input[0] = facts.size();
  facts.copy(reinterpret_cast<char*>(input.data() + 1), facts.size());
  const JobCredentials secret{{}, derive(JobCredentials{}, kSecretLabel, std::move(input))};
  return {derive(secret, kNameLabel), derive(secret, kKeyLabel)};
}

std::string JobCredentials::to_string() const {
  std::string text;
  for (const auto& half : {name, key}) {
    for (const uint8_t byte : half) text += fmt::format("{:02x}", byte);
  }
  return text;
}

std::optional<JobCredentials> JobCredentials::parse(std::string_view text) {
  if (text.size() != 2 * sizeof(JobCredentials)) return std::nullopt;
  JobCredentials credentials;
  const char* digits = text.data();
  for (auto* half : {&credentials.name, &credentials.key}) {
    for (uint8_t& byte : *half) {
      if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
      digits += 2;
    }
  }
  return credentials;
}

uint64_t JobCredentials::sign(std::span<const uint64_t> words) const {
  const auto [low, high] = std::bit_cast<std::array<uint64_t, 2>>(key);
  uint64_t a = low ^ 0x736f6d6570736575;
  uint64_t b = high ^ 0x646f72616e646f6d;
  uint64_t c = low ^ 0x6c7967656e657261;
  uint64_t d = high ^ 0x7465646279746573;
  const auto mix = [](uint64_t& sum, uint64_t& turned, int bits) {
    sum += turned;
    turned = std::rotl(turned, bits) ^ sum;
  };
  const auto stir = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      mix(a, b, 13);
      mix(c, d, 16);
      a = std::rotl(a, 32);
      mix(c, b, 17);
      mix(a, d, 21);
      c = std::rotl(c, 32);
    }
  };
  const auto absorb = [&](uint64_t word) {
    d ^= word;
    stir(2);
    a ^= word;
  };
  for (const uint64_t word : words) absorb(word);
  absorb(uint64_t{words.size_bytes()} << 56);
  c ^= 0xff;
  stir(4);
  return a ^ b ^ c ^ d;
}

}  // namespace oneside
