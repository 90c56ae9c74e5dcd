# A mock of the CUDA driver and NVML that runs whole jobs; see mock_node.hpp.
if(NOT ONESIDE_WITH_CUDA OR ONESIDE_SANITIZE)
  return()
endif()

add_library(mock_node_driver SHARED driver.cpp memory.cpp mps.cpp ../tools/launch/mock_driver_rest.cpp)
target_link_libraries(mock_node_driver PUBLIC oneside_platform PRIVATE oneside_collectives)
target_compile_options(mock_node_driver PRIVATE -O1)
add_library(mock_node_nvml SHARED nvml.cpp)
target_link_libraries(mock_node_nvml PRIVATE oneside_platform)
set_target_properties(mock_node_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_source_files_properties(../tools/launch/mock_driver_rest.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(mock_node_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
set_target_properties(mock_node_driver mock_node_nvml PROPERTIES
  CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mock_node)

# A program of one source file that runs on the mock.
function(oneside_pe_on_mock_node name)
  add_executable(${name} ${name}.cpp)
  target_compile_definitions(${name} PRIVATE ONESIDE_NO_CUDA)
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE oneside::oneside mock_node_driver mock_node_nvml)
  # The real libraries may be on LD_LIBRARY_PATH, which only an RPATH comes before.
  target_link_options(${name} PRIVATE LINKER:--no-as-needed,--disable-new-dtags)
endfunction()
