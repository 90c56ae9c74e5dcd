# Only libibverbs' headers are needed here; the library is loaded at run time.
option(ONESIDE_VERBS "Build the verbs transport, if libibverbs' headers are found" ON)
find_path(ONESIDE_VERBS_INCLUDE_DIR infiniband/verbs.h)
target_sources(oneside_transport PRIVATE gid_choice.cpp verbs_provider.cpp)
if(ONESIDE_VERBS AND ONESIDE_VERBS_INCLUDE_DIR)
  set(ONESIDE_WITH_VERBS ON CACHE INTERNAL "")
  target_sources(oneside_transport PRIVATE connection.cpp connector.cpp port.cpp
    port_errors.cpp port_events.cpp port_memory.cpp receive_buffers.cpp verbs_library.cpp
    verbs_nic.cpp)
  target_include_directories(oneside_transport SYSTEM PUBLIC ${ONESIDE_VERBS_INCLUDE_DIR})
  target_link_libraries(oneside_transport PUBLIC oneside_bootstrap)
else()
  set(ONESIDE_WITH_VERBS OFF CACHE INTERNAL "")
  message(STATUS "No verbs transport (libibverbs-dev): InfiniBand and RoCE are left to UCX")
  target_sources(oneside_transport PRIVATE no_verbs.cpp)
endif()
