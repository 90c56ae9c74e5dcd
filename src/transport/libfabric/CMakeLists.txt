# Only libfabric's headers are needed here; the library is loaded at run time.
option(ONESIDE_LIBFABRIC "Build the libfabric transport, if libfabric's headers are found" ON)
find_path(ONESIDE_LIBFABRIC_INCLUDE_DIR rdma/fabric.h)
target_sources(oneside_transport PRIVATE fabric_choice.cpp libfabric_provider.cpp)
if(ONESIDE_LIBFABRIC AND ONESIDE_LIBFABRIC_INCLUDE_DIR)
  set(ONESIDE_WITH_LIBFABRIC ON CACHE INTERNAL "")
  target_sources(oneside_transport PRIVATE
    endpoint.cpp libfabric_library.cpp libfabric_nic.cpp)
  target_include_directories(oneside_transport SYSTEM PRIVATE ${ONESIDE_LIBFABRIC_INCLUDE_DIR})
else()
  set(ONESIDE_WITH_LIBFABRIC OFF CACHE INTERNAL "")
  message(STATUS "No libfabric transport (libfabric-dev): EFA is left to UCX, and Slingshot to TCP")
  target_sources(oneside_transport PRIVATE no_libfabric.cpp)
endif()
