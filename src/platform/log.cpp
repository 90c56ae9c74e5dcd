#include "platform/log.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <string>

namespace oneside {

void say(std::string_view message) {
  const std::string line = fmt::format("oneside: {}\n", message);
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t written = ::write(STDERR_FILENO, rest.data(), rest.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return;
    rest.remove_prefix(written);
  }
}

}  // namespace oneside
