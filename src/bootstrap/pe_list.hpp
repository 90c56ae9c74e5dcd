#pragma once

#include <span>
#include <string>

namespace oneside {

/// "PE 3", or "PEs 0, 2-5, 9", for ascending `pes`. A long list ends "and 7 more".
std::string name_pes(std::span<const int> pes);

}  // namespace oneside
