add_library(oneside SHARED embedding.cpp session.cpp)
add_library(oneside::oneside ALIAS oneside)
target_link_libraries(oneside PRIVATE oneside_runtime)
target_include_directories(oneside PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
if(ONESIDE_WITH_CUDA)
  target_include_directories(oneside SYSTEM INTERFACE
    "$<BUILD_INTERFACE:${CUDAToolkit_INCLUDE_DIRS}>")
else()
  target_compile_definitions(oneside INTERFACE $<BUILD_INTERFACE:ONESIDE_NO_CUDA>)
endif()

# Versioned names let the real NVSHMEM live in the same process. A job's thread outlives dlclose.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(oneside PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(oneside PROPERTIES
  SOVERSION 1 LINK_DEPENDS ${exports} VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(oneside PRIVATE -fno-semantic-interposition)

include(nvshmem/sources.cmake)
include(shmem/sources.cmake)
