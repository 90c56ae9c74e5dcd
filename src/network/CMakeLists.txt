oneside_layer(network
  collectives.cpp crew.cpp crossing.cpp gdrcopy.cpp inbox.cpp live_proxies.cpp local_memory.cpp
  mover.cpp outbox.cpp proxy.cpp proxy_thread.cpp reductions.cpp regions.cpp requests.cpp
  fifo_consumer.cpp roster.cpp route.cpp ucx_tls.cpp)
target_link_libraries(oneside_network PUBLIC oneside_topology)

# Only UCX's headers are needed here; the library is loaded at run time.
option(ONESIDE_UCX "Build the UCX transport, if UCX's headers are found" ON)
find_path(ONESIDE_UCX_INCLUDE_DIR ucp/api/ucp.h)
if(ONESIDE_UCX AND ONESIDE_UCX_INCLUDE_DIR)
  target_sources(oneside_network PRIVATE ucx_library.cpp ucx_log.cpp ucx_transport.cpp ucx_worker.cpp)
  target_include_directories(oneside_network SYSTEM PRIVATE ${ONESIDE_UCX_INCLUDE_DIR})
else()
  message(STATUS "No UCX transport (libucx-dev): jobs are limited to one node")
  target_sources(oneside_network PRIVATE no_ucx.cpp)
endif()
