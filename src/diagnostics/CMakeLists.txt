# What `oneside inspect` shares with the library.
oneside_layer(report
  status_table.cpp report.cpp running_jobs.cpp)
target_link_libraries(oneside_report PUBLIC oneside_bootstrap)
target_link_libraries(oneside_runtime PUBLIC oneside_report)

target_sources(oneside_runtime PRIVATE
  status_relay.cpp deadlock_detector.cpp status_message.cpp abort.cpp
  wait_sampler.cpp membership.cpp symbols.cpp threads.cpp
  watchdog.cpp format.cpp)
