# Each is a directory here. transport_choice.cpp says which a job tries.
set(providers
  ucx
  verbs
  libfabric
)

oneside_layer(transport
  gdrcopy.cpp local_memory_ops.cpp nic_selection.cpp provider.cpp regions.cpp
  symmetric_memory.cpp transport_choice.cpp update_batch.cpp
  am/am_memory.cpp am/am_receiver.cpp am/am_sender.cpp am/am_transport.cpp am/rma_initiator.cpp
  rdma/bounce_buffers.cpp rdma/gpu_memory.cpp rdma/nic_channel.cpp rdma/one_sided.cpp
  rdma/peer_queue.cpp rdma/rails.cpp rdma/rdma_transport.cpp rdma/registered_memory.cpp
  shm/inboxes.cpp shm/shm_channel.cpp shm/split_channel.cpp)
target_link_libraries(oneside_transport PUBLIC oneside_heap oneside_topology)

foreach(provider IN LISTS providers)
  add_subdirectory(${provider})
  string(APPEND listed "ONESIDE_PROVIDER(${provider})\n")
endforeach()
add_subdirectory(ibgda)
file(CONFIGURE OUTPUT providers.inc CONTENT "${listed}")
target_include_directories(oneside_transport PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
