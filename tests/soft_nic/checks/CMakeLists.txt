find_library(ONESIDE_IBVERBS_LIBRARY ibverbs REQUIRED)
find_library(ONESIDE_MLX5_LIBRARY mlx5 REQUIRED)

add_library(soft_nic_mock_cuda SHARED mock_cuda.cpp)
set_target_properties(soft_nic_mock_cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/soft_nic_mocks)

oneside_unit_test(soft_nic
  SOURCES by_hand_test.cpp device_memory_test.cpp endpoint.cpp ordering_test.cpp script_test.cpp
    strictness_test.cpp transfer_test.cpp
  LIBRARIES test_support ${ONESIDE_IBVERBS_LIBRARY} ${ONESIDE_MLX5_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(soft_nic_test SYSTEM PRIVATE ${ONESIDE_MLX5_INCLUDE_DIR})
add_dependencies(soft_nic_test soft_nic soft_nic_mock_cuda)
