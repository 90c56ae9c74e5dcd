find_package(GTest REQUIRED)
include(GoogleTest)

# Tests spend their time in the library, and GoogleTest's macros are slow to optimise.
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-O0>")
# UBSan is for the product, and takes a third of the time to compile a test. The suites that
# instantiate the primitives ask for it again.
if(ONESIDE_SANITIZE MATCHES undefined)
  add_compile_options($<$<NOT:$<BOOL:$<TARGET_PROPERTY:KEEPS_UBSAN>>>:-fno-sanitize=undefined>)
endif()
include_directories(${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/tools)
add_compile_definitions(WITH_UCX=$<AND:$<BOOL:${ONESIDE_UCX}>,$<BOOL:${ONESIDE_UCX_INCLUDE_DIR}>>)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# Optimising the tests' kernels takes ten times as long as compiling them, and serves only a GPU.
find_program(ONESIDE_NVIDIA_SMI nvidia-smi)
string(COMPARE NOTEQUAL ${ONESIDE_NVIDIA_SMI} ONESIDE_NVIDIA_SMI-NOTFOUND have_driver)
option(ONESIDE_TEST_OPTIMISE_KERNELS "Optimise the tests' kernels, as a run on a GPU needs"
  ${have_driver})
set(unoptimised ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/unoptimised-kernels) # For scripts/gpu-tests.
if(ONESIDE_WITH_CUDA AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13
    AND NOT ONESIDE_TEST_OPTIMISE_KERNELS)
  add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:--Ofast-compile=max>)
  file(WRITE ${unoptimised} "")
else()
  set(ONESIDE_TEST_OPTIMISE_KERNELS ON)
  file(REMOVE ${unoptimised})
endif()

# After the last option of this directory, since only targets with the same options use them.
oneside_precompile(test_headers random gmock/gmock.h)
if(TARGET test_headers)
  target_include_directories(test_headers SYSTEM PRIVATE
    $<TARGET_PROPERTY:GTest::gmock,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(test_headers PRIVATE GTEST_HAS_PTHREAD=1) # As its users have it.
endif()

# Makes each test of the GoogleTest program NAME_test the CTest test NAME.Suite.Test. Those that may
# use a GPU run alone: jobs that share one take turns, and would miss their deadlines.
function(oneside_discover_tests name seconds)
  set(on_gpu "*Gpu*:*/gpu")
  set(common TEST_PREFIX ${name}. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT ${seconds} LABELS ${name})
  gtest_discover_tests(${name}_test TEST_FILTER -${on_gpu} ${common})
  gtest_discover_tests(${name}_test TEST_FILTER ${on_gpu} ${common} RUN_SERIAL ON)
endfunction()

# oneside_unit_test(NAME SOURCES ... LIBRARIES ...): such a program, which runs as one process.
function(oneside_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  oneside_discover_tests(${name} 120)
endfunction()

# support/ holds what the suites share. The rest mirrors the tree.
foreach(suite IN ITEMS support soft_nic mock_node platform topology bootstrap bootstrap/launchers heap
    primitives api/nvshmem api/shmem proxy runtime nvlink verbs ibgda diagnostics io tools/launch tools/doctor tools/bench
    python examples bench install deploy)
  add_subdirectory(${suite})
endforeach()
