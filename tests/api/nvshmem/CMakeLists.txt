# nvshmem_pe is what each PE of a job runs; nvshmem_test starts those jobs.

option(ONESIDE_TEST_EVERY_KERNEL_NAME "Build the test kernels that call every name, which is slow"
  ${have_driver})
add_compile_definitions(WITH_EVERY_KERNEL_NAME=$<BOOL:${ONESIDE_TEST_EVERY_KERNEL_NAME}>)

add_library(nvshmem_job STATIC harness/job.cpp harness/memory.cpp)
target_link_libraries(nvshmem_job PUBLIC oneside::oneside oneside_platform GTest::gtest)

add_library(nvshmem_harness STATIC
  harness/catalog.cpp harness/model.cpp harness/numbers.cpp harness/programs.cpp harness/run.cpp
  harness/trial.cpp)
target_link_libraries(nvshmem_harness PUBLIC nvshmem_job)
# Unlike the tests, the model goes through every byte.
set_source_files_properties(harness/model.cpp harness/numbers.cpp harness/trial.cpp
  PROPERTIES COMPILE_OPTIONS -O2)

add_executable(nvshmem_pe
  atomic_test.cpp collective_test.cpp heap_test.cpp lifecycle_test.cpp ordering_test.cpp
  query_test.cpp queue_pair_test.cpp random_test.cpp region_test.cpp team_test.cpp
  transfer_test.cpp wait_test.cpp)
target_link_libraries(nvshmem_pe PRIVATE nvshmem_harness)

add_executable(nvshmem_test jobs_test.cpp)
target_link_libraries(nvshmem_test PRIVATE test_support GTest::gmock GTest::gtest_main)
add_dependencies(nvshmem_test nvshmem_pe)
set_target_properties(nvshmem_test PROPERTIES EVERY_KERNEL_NAME ${ONESIDE_TEST_EVERY_KERNEL_NAME})
oneside_discover_tests(nvshmem 300)

function(add_kernels target every_name)
  add_library(${target} STATIC harness/block.cu harness/thread.cu harness/warp.cu)
  target_compile_definitions(${target} PRIVATE EVERY_NAME=${every_name})
  target_link_libraries(${target} PRIVATE oneside::oneside)
  target_link_libraries(nvshmem_harness PRIVATE ${target})
  if(NOT ONESIDE_TEST_OPTIMISE_KERNELS)
    # They will not run, so they need no machine code. ptxas still checks their PTX.
    list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^([0-9]+[af]?)(-real)?$" "\\1-virtual")
    set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
  endif()
endfunction()

if(ONESIDE_WITH_CUDA)
  target_link_libraries(nvshmem_job PUBLIC CUDA::cudart_static)
  add_kernels(nvshmem_common_kernels false)
  if(ONESIDE_TEST_EVERY_KERNEL_NAME)
    add_kernels(nvshmem_all_kernels true)
    target_compile_definitions(nvshmem_all_kernels PRIVATE ONESIDE_SMALL_CODE)
    if(ONESIDE_TEST_OPTIMISE_KERNELS)
      # Taken as a whole program, these keep ptxas busy for many minutes.
      set_target_properties(nvshmem_all_kernels PROPERTIES
        CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON)
      target_compile_options(nvshmem_all_kernels PRIVATE -maxrregcount=64 -Xptxas=-O1)
    endif()
  endif()
  target_sources(nvshmem_pe PRIVATE
    gpu/kernels.cu gpu/launch_test.cpp gpu/lending.cu gpu/lending_test.cpp gpu/litmus.cu
    gpu/litmus_test.cpp gpu/loading_test.cpp gpu/memory_test.cpp gpu/tile_test.cpp gpu/tiles.cu
    gpu/unrolled_test.cpp)
  add_subdirectory(gpu)
endif()
