# Each example is one program in bin/, named after its source.
set(examples ring_cpu.c jacobi_cpu.cpp)
if(ONESIDE_WITH_CUDA)
  list(APPEND examples ring.cu jacobi.cu moe.cu)
endif()

foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE oneside::oneside)
endforeach()
