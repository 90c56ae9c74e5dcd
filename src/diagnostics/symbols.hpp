#pragma once

#include <optional>
#include <string>

namespace oneside {

struct Symbol {
  std::string name;
  size_t offset;  ///< Into the variable.
};

/// The executable's variable that holds `address`; nothing if the executable is stripped.
std::optional<Symbol> variable_at(const void* address);

}  // namespace oneside
