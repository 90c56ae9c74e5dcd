#pragma once

namespace oneside::testing {

/// The tests that can share one job, from its init to its finalize.
inline constexpr const char* kConformance =
    "*-*Lifecycle.*:Progress.*:LatePe.*:TwoStageInit.*:FirstUse.*:UntriedShare.*:"
    "Unrolled.*:Loading.*:WholeGpu.*:BesideNvshmem.*:*Ending.*";

}  // namespace oneside::testing
