add_executable(probe_pe probe_pe.cpp)
target_link_libraries(probe_pe PRIVATE oneside_bootstrap)

oneside_unit_test(launch SOURCES ending_test.cpp output_test.cpp process_test.cpp run_test.cpp
  LIBRARIES oneside_launch test_support)
add_dependencies(launch_test oshrun probe_pe)

# Stand-ins for the driver and for MPS, in a folder that only the tests of sharing put on a path.
if(ONESIDE_WITH_CUDA)
  set(stand_ins ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stand_ins)
  add_library(stand_in_driver MODULE stand_in_driver.cpp stand_in_driver_rest.cpp)
  target_include_directories(stand_in_driver PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tools)
  target_include_directories(stand_in_driver SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  set_target_properties(stand_in_driver PROPERTIES
    OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${stand_ins})
  configure_file(stand_in_mps.sh ${stand_ins}/nvidia-cuda-mps-control COPYONLY)
  target_sources(launch_test PRIVATE sharing_test.cpp)
  add_dependencies(launch_test stand_in_driver)
endif()
