# What `oneside inspect` shares with the library.
oneside_layer(report pe_set.cpp report.cpp running_jobs.cpp status_table.cpp)
target_link_libraries(oneside_report PUBLIC oneside_bootstrap)

oneside_layer(diagnostics
  abort.cpp deadlock_detector.cpp exit.cpp format.cpp host_delay_queue.cpp membership.cpp
  status_message.cpp status_relay.cpp symbols.cpp threads.cpp wait_sampler.cpp watchdog.cpp)
target_link_libraries(oneside_diagnostics PUBLIC oneside_report oneside_collectives)
