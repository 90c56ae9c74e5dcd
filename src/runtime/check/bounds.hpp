#pragma once

#include <optional>
#include <string>

namespace oneside {

class Job;

/// What is wrong with `bytes` at `address`, if that is in any PE's heap and they are not all in one
/// allocation.
std::optional<std::string> range_mistake(const Job& job, const void* address, size_t bytes);

}  // namespace oneside
