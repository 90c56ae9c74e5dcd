# jobs_test.cpp is a part of runtime_test.
if(TARGET soft_nic AND ONESIDE_WITH_IBGDA)
  # It opens a NIC, so runtime_test starts it, and CTest does not.
  add_executable(ibgda_nics bytes_test.cpp posting_test.cpp thread_gpu_job.cpp)
  target_link_libraries(ibgda_nics PRIVATE oneside_proxy GTest::gmock GTest::gtest_main)
  set_target_properties(ibgda_nics PROPERTIES KEEPS_UBSAN ON)
  add_dependencies(runtime_test ibgda_nics soft_nic)
endif()

if(ONESIDE_WITH_CUDA)
  add_executable(ibgda_gpu_pe gpu/crowd.cu gpu/crowd_test.cpp)
  target_link_libraries(ibgda_gpu_pe PRIVATE nvshmem_job)
  add_dependencies(runtime_test ibgda_gpu_pe)
endif()
