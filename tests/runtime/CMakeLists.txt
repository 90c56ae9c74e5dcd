# Whole jobs over each transport. They run the programs of the NVSHMEM and OpenSHMEM suites.
add_executable(network_pe network_pe.c)
target_link_libraries(network_pe PRIVATE oneside::oneside)
add_executable(runtime_test any_node_test.cpp info_test.cpp jobs_test.cpp transports_test.cpp
  ../ibgda/jobs_test.cpp ../tools/selftest/command_test.cpp ../transport/libfabric_job_test.cpp ../verbs/jobs_test.cpp)
target_link_libraries(runtime_test PRIVATE test_support nlohmann_json::nlohmann_json GTest::gmock GTest::gtest_main)
add_dependencies(runtime_test network_pe nvshmem_test openshmem_test mock_gdrapi)
target_compile_definitions(runtime_test PRIVATE
  WITH_VERBS=$<BOOL:${ONESIDE_WITH_VERBS}> WITH_LIBFABRIC=$<BOOL:${ONESIDE_WITH_LIBFABRIC}>
  WITH_EVERY_KERNEL_NAME=$<BOOL:$<TARGET_PROPERTY:nvshmem_test,EVERY_KERNEL_NAME>>)
oneside_discover_tests(runtime 300)

# The self-test's own program over a library with faults, which it has to find.
add_executable(faulty_selftest ../tools/selftest/faults.cpp $<TARGET_OBJECTS:oneside_selftest>)
target_link_libraries(faulty_selftest PRIVATE oneside_selftest_core)
foreach(call IN ITEMS putmem putmem_nbi putmem_signal fence quiet barrier uint64_atomic_fetch_add
    broadcastmem fcollectmem alltoallmem float_sum_reduce float_sum_reducescatter)
  target_link_options(faulty_selftest PRIVATE LINKER:--wrap=nvshmem_${call})
endforeach()
target_link_options(faulty_selftest PRIVATE LINKER:--wrap=oneside_cuFileRead)
add_dependencies(runtime_test oneside_selftest faulty_selftest)

oneside_unit_test(teams SOURCES teams_test.cpp LIBRARIES oneside_runtime)

if(TARGET mock_node_driver)
  oneside_pe_on_mock_node(mps_pe)
  target_sources(runtime_test PRIVATE mps_test.cpp)
  add_dependencies(runtime_test mps_pe)
endif()

if(ONESIDE_WITH_CUDA)
  add_executable(network_gpu_pe
    gpu/contention.cu gpu/contention_test.cpp gpu/kernels.cu gpu/progress_test.cpp)
  target_link_libraries(network_gpu_pe PRIVATE nvshmem_job)
  add_dependencies(runtime_test network_gpu_pe mock_driver)
endif()
