#pragma once

#include <string>
#include <vector>

#include "api/nvshmem/harness/call.hpp"

namespace oneside::testing {

struct Name {
  Op op;
  Type type;
  const char* text;
  bool returns;
};

/// Everything that can be called in `form`.
const std::vector<Name>& names(Form form);

/// Null if `form` has no such call.
const Name* find_name(Form form, Op op, Type type);

/// The call as a reader would look for it, with its size and alignments.
std::string describe(Form form, const Call& call);

const char* name_of(Form form);

}  // namespace oneside::testing
