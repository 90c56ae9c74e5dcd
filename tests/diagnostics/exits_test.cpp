// Jobs whose PEs exit without finalizing, or start in odd ways. cases_test.cpp runs them.

#include "diagnostics/cases.hpp"

namespace oneside::testing {
namespace {

// To a leak checker, some of what UCX holds until finalize is lost.
#define ON_LOOPBACK "--network env UCX_TLS=tcp,self UCX_NET_DEVICES=lo ASAN_OPTIONS=detect_leaks=0 "

// clang-format off
const std::vector<Case> kExits{
  {"MappedPutsArrive", "-n 2 --timeout 20 host_scenarios put_and_exit", 0, "", true},
  {"MappedMemoryStays", "-n 3 host_scenarios use_a_pe_that_exited 200", 0, "", true},
  {"ClosedStreamsStayOutOfTheJob", "-n 2 host_scenarios raw_closed_streams", 0, "", true},
  {"AModuleOfAnotherReleaseIsRefused", "-n 1 host_scenarios raw_module_of_another_release", 1,
   "loading CUDA code: .*other Oneside headers .device ABI 0.*; rebuild it.*"},
  {"AMisspeltSettingIsPointedOutOnce", "-n 3 env ONESIDE_NETWROK=1 host_scenarios nothing", 0,
   "ONESIDE_NETWROK is not a setting and is ignored; did you mean ONESIDE_NETWORK."},
#if WITH_UCX
  {"NetworkedPutsArrive", "-n 2 --timeout 20 " ON_LOOPBACK "host_scenarios put_and_exit", 0, "",
   true},
  {"NetworkedMemoryStays", "-n 3 " ON_LOOPBACK "host_scenarios use_a_pe_that_exited 600", 0, "",
   true},
  {"StayingIsNoHang", "-n 2 --timeout 2 " ON_LOOPBACK "host_scenarios use_a_pe_that_exited 2600", 0,
   ""},
  {"AHandlerMayStillFinalize", "-n 2 " ON_LOOPBACK "host_scenarios raw_finalize_in_handler", 0, "",
   true},
  {"ADesertedBarrierIsStillReported", "-n 3 " ON_LOOPBACK "host_scenarios desert_barrier 0", 1,
   "PE 0 exited without finalizing, but PE . waits for it in nvshmem_barrier_all.*", true},
#endif
};
// clang-format on

INSTANTIATE_TEST_SUITE_P(Exit, Cases, ::testing::ValuesIn(kExits), name_of);
INSTANTIATE_TEST_SUITE_P(GpuExit, Cases, ::testing::ValuesIn(those_for_gpu(kExits)), name_of);

}  // namespace
}  // namespace oneside::testing
