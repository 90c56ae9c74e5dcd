#pragma once

namespace oneside::testing {

/// The tests that share the one life of a job.
inline constexpr const char* kConformance =
    "*-*Life.*:Progress.*:TwoStageInit.*:FirstUse.*:UntriedShare.*:"
    "Loading.*:WholeGpu.*:BesideNvshmem.*:*Ending.*";

}  // namespace oneside::testing
