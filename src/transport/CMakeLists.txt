oneside_layer(transport
  gdrcopy.cpp local_memory_ops.cpp nic_selection.cpp regions.cpp
  am/am_memory.cpp am/am_receiver.cpp am/am_sender.cpp am/rma_initiator.cpp)
target_link_libraries(oneside_transport PUBLIC oneside_topology)
add_subdirectory(ucx)
