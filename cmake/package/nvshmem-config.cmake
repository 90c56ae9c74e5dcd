# Answers find_package(NVSHMEM) with Oneside, under NVSHMEM's target and variable names.

include("${CMAKE_CURRENT_LIST_DIR}/../oneside/oneside-config.cmake")

set(NVSHMEM_INCLUDE_DIR "${oneside_INCLUDE_DIR}")
set(NVSHMEM_INCLUDE_DIRS "${oneside_INCLUDE_DIR}")
set(NVSHMEM_LIB_DIR "${oneside_LIBRARY_DIR}")

if(NOT TARGET nvshmem::nvshmem_host)
  add_library(nvshmem::nvshmem_host SHARED IMPORTED)
  add_library(nvshmem::nvshmem SHARED IMPORTED)
  add_library(nvshmem::nvshmem_device STATIC IMPORTED)

  # Projects read these properties, so the targets are more than aliases.
  foreach(_nvshmem_property IMPORTED_LOCATION IMPORTED_SONAME INTERFACE_INCLUDE_DIRECTORIES)
    get_target_property(_nvshmem_value oneside::oneside ${_nvshmem_property})
    set_property(TARGET nvshmem::nvshmem_host nvshmem::nvshmem nvshmem::nvshmem_device
      PROPERTY ${_nvshmem_property} ${_nvshmem_value})
  endforeach()
  set_target_properties(nvshmem::nvshmem_device PROPERTIES
    IMPORTED_LOCATION "${oneside_LIBRARY_DIR}/libnvshmem_device.a"
    INTERFACE_LINK_LIBRARIES nvshmem::nvshmem_host)
endif()
