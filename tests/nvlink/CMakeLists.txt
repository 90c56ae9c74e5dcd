# NVSwitch multicast and NVLink across nodes, on a mock of the driver.
if(NOT TARGET mock_node_driver)
  return()
endif()

add_library(fabric_on_one_gpu SHARED fabric_on_one_gpu.cpp)
target_link_libraries(fabric_on_one_gpu PRIVATE oneside_platform)
set_target_properties(fabric_on_one_gpu PROPERTIES
  CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mock_node)

oneside_pe_on_mock_node(nvlink_pe)
oneside_unit_test(nvlink SOURCES jobs_test.cpp LIBRARIES test_support)
add_dependencies(nvlink_test nvlink_pe fabric_on_one_gpu oneside_selftest)
