oneside_unit_test(doctor
  SOURCES fuzz_test.cpp gpu_checks_test.cpp healthy_node.cpp input_test.cpp live_test.cpp
    network_checks_test.cpp output_test.cpp
  LIBRARIES oneside_doctor test_support nlohmann_json::nlohmann_json)

# One mock under three names, in a directory that only live_test.cpp puts on a path.
foreach(name cuda ibverbs nvidia-ml)
  add_library(doctor_mock_${name} MODULE mock_drivers.cpp)
  set_target_properties(doctor_mock_${name} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.1
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/doctor_mocks)
  add_dependencies(doctor_test doctor_mock_${name})
endforeach()
