add_executable(host_scenarios
  host_aborts.cpp host_exits.cpp host_loads.cpp host_mistakes.cpp host_orderings.cpp)
target_link_libraries(host_scenarios PRIVATE oneside::oneside Threads::Threads)
target_compile_definitions(host_scenarios PRIVATE ONESIDE_NO_CUDA)
add_executable(shmem_scenarios shmem_scenarios.c)
target_link_libraries(shmem_scenarios PRIVATE oneside::oneside)

add_executable(diagnostics_test cases_test.cpp exits_test.cpp host_delay_queue_test.cpp
  report_test.cpp scripts_test.cpp status_message_test.cpp status_relay_test.cpp)
target_link_libraries(diagnostics_test PRIVATE
  oneside_diagnostics test_support GTest::gmock GTest::gtest_main)
add_dependencies(diagnostics_test host_scenarios nvshmem_pe shmem_scenarios)
oneside_discover_tests(diagnostics 120)

configure_file(soak.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/soak COPYONLY)
add_custom_target(soak_programs)
add_dependencies(soak_programs host_scenarios oneside_cli)

if(ONESIDE_WITH_CUDA)
  foreach(program kernel_scenarios checked_kernel_scenarios)
    add_executable(${program} kernel_scenarios.cu)
    target_link_libraries(${program} PRIVATE oneside::oneside)
    add_dependencies(diagnostics_test ${program})
  endforeach()
  target_compile_definitions(checked_kernel_scenarios PRIVATE ONESIDE_CHECK)
  add_dependencies(soak_programs kernel_scenarios)

  add_library(mock_profiler MODULE mock_profiler.cpp)
  target_include_directories(mock_profiler SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  set_target_properties(mock_profiler PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_dependencies(diagnostics_test mock_profiler)
endif()
