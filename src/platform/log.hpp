#pragma once

#include <string_view>

namespace oneside {

/// Writes "oneside: <message>" and a newline to standard error in one piece, so that the lines of
/// several PEs never mix. Takes no lock.
void say(std::string_view message);

}  // namespace oneside
