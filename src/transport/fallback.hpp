#pragma once

#include "transport/transport.hpp"

namespace oneside::network {

/// A transport that gives `fallback` the atomics and messages that `primary` lacks, and keeps the
/// order of a channel across the two. That costs a flush each time a channel changes between them.
/// It has no address: both are connected already.
std::unique_ptr<Transport> with_fallback(std::unique_ptr<Transport> primary,
                                         std::unique_ptr<Transport> fallback);

}  // namespace oneside::network
