# What `oneside inspect` shares with the library.
oneside_layer(report
  bulletin.cpp process_facts.cpp report.cpp running_jobs.cpp)
target_link_libraries(oneside_report PUBLIC oneside_bootstrap)
target_link_libraries(oneside_runtime PUBLIC oneside_report)

target_sources(oneside_runtime PRIVATE
  courier.cpp deadlocks.cpp dispatch.cpp ending.cpp
  lookout.cpp membership.cpp symbols.cpp threads.cpp
  watchdog.cpp wording.cpp)
