target_sources(oneside_runtime PRIVATE
  gpu/device.cpp gpu/gpu_engine.cpp gpu/gpu_transfers.cpp gpu/kernels.cpp gpu/lanes.cpp)

# The kernels are embedded as a fat binary and loaded through the driver, so the library needs no
# CUDA runtime. With PTX for the oldest card that CUDA 13 serves, one build runs on all.
set(targets -gencode=arch=compute_75,code=compute_75)
foreach(architecture IN LISTS CMAKE_CUDA_ARCHITECTURES)
  if(architecture MATCHES "^([0-9]+[af]?)(-real)?$")
    list(APPEND targets -gencode=arch=compute_${CMAKE_MATCH_1},code=sm_${CMAKE_MATCH_1})
  endif()
endforeach()
if(CMAKE_CUDA_HOST_COMPILER)
  list(APPEND targets -ccbin=${CMAKE_CUDA_HOST_COMPILER})
endif()

set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
add_custom_command(OUTPUT ${fatbin}
  COMMAND ${CMAKE_CUDA_COMPILER} -std=c++17 -fatbin --threads 2 -Xfatbin=-compress-all ${targets}
    $<$<BOOL:${ONESIDE_WERROR}>:-Werror=all-warnings>
    -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src -MD -MF ${fatbin}.d
    ${CMAKE_CURRENT_LIST_DIR}/kernels.cu -o ${fatbin}
  DEPENDS gpu/kernels.cu DEPFILE ${fatbin}.d COMMAND_EXPAND_LISTS
  COMMENT "Compiling the library's kernels")

file(CONFIGURE OUTPUT embedded_kernels.s CONTENT [[
  .section .rodata
  .balign 16
  .globl oneside_embedded_kernels
  .hidden oneside_embedded_kernels
oneside_embedded_kernels:
  .incbin "@fatbin@"
  .section .note.GNU-stack,"",%progbits
]] @ONLY)
add_custom_command(OUTPUT embedded_kernels.o
  COMMAND ${CMAKE_C_COMPILER} -c embedded_kernels.s -o embedded_kernels.o
  DEPENDS ${fatbin} ${CMAKE_CURRENT_BINARY_DIR}/embedded_kernels.s
  COMMENT "Embedding the library's kernels")
target_sources(oneside_runtime PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_kernels.o)
