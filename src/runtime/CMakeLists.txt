oneside_layer(runtime
  collectives.cpp cpu_engine.cpp module_registry.cpp exit.cpp job.cpp job_memory.cpp
  network.cpp network_engine.cpp select_nic.cpp teams.cpp team_rendezvous.cpp)
target_link_libraries(oneside_runtime PUBLIC oneside_heap oneside_collectives)

target_sources(oneside_runtime PRIVATE
  check/bounds.cpp check/checked_engine.cpp check/host_delay_queue.cpp check/kernel_checks.cpp)
if(ONESIDE_WITH_CUDA)
  include(gpu/sources.cmake)
endif()
