#include <sys/random.h>

#include <algorithm>
#include <charconv>
#include <random>

#include "bootstrap/ticket.hpp"
#include "platform/error.hpp"

namespace oneside {

Token Token::random() {
  Token token;
  if (::getentropy(&token, sizeof token) != 0) fail_errno("draw a key for the job");
  return token;
}

Token Token::derived_from(std::string_view facts) {
  // The standard fixes this mixing, so PEs built with different compilers agree.
  std::seed_seq mixer(facts.begin(), facts.end());
  std::array<uint32_t, sizeof(Token)> words{};
  mixer.generate(words.begin(), words.end());
  Token token;
  std::copy_n(words.begin(), token.name.size(), token.name.begin());
  std::copy_n(words.rbegin(), token.key.size(), token.key.begin());
  return token;
}

std::string Token::spelling() const {
  std::string text;
  for (const auto& half : {name, key}) {
    for (const uint8_t byte : half) text += fmt::format("{:02x}", byte);
  }
  return text;
}

std::optional<Token> Token::parse(std::string_view text) {
  if (text.size() != 2 * sizeof(Token)) return std::nullopt;
  Token token;
  const char* digits = text.data();
  for (auto* half : {&token.name, &token.key}) {
    for (uint8_t& byte : *half) {
      if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
      digits += 2;
    }
  }
  return token;
}

}  // namespace oneside
