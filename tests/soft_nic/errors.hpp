#pragma once

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <sstream>
#include <string>

namespace soft_nic {

/// Thrown to fail a command, as the kernel would.
struct Refusal {
  int error_number;
};

/// Thrown to fail a work request. The syndrome is that of its completion.
struct Fault {
  uint8_t syndrome;
  std::string reason;
};

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

inline std::string hex(uint64_t value) { return text("0x", std::hex, value); }

/// Says what a real NIC would leave the programmer to guess.
inline void explain(const std::string& reason) {
  std::fprintf(stderr, "soft-nic[%d]: %s\n", ::getpid(), reason.c_str());
}

[[noreturn]] inline void refuse(int error_number, const std::string& reason) {
  explain(reason);
  throw Refusal{error_number};
}

/// For what makes the model itself unusable.
[[noreturn]] inline void give_up(const std::string& reason) {
  explain(reason);
  ::_exit(2);
}

}  // namespace soft_nic
