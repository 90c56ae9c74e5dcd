find_package(GTest REQUIRED)
include(GoogleTest)

# Tests spend their time in the library, and GoogleTest's macros are slow to optimise.
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-O0>")
include_directories(${CMAKE_CURRENT_SOURCE_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# oneside_unit_test(NAME SOURCES ... LIBRARIES ...): the GoogleTest program NAME_test, which runs
# as one process. Each of its tests is the CTest test NAME.Suite.Test.
function(oneside_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 120 LABELS ${name})
endfunction()

# Every folder with a CMakeLists.txt is a suite; support/ holds what they share.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM suites REPLACE "/CMakeLists.txt" "")
list(REMOVE_ITEM suites support)
add_subdirectory(support)
foreach(suite IN LISTS suites)
  add_subdirectory(${suite})
endforeach()
