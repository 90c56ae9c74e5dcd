target_sources(oneside_runtime PRIVATE diagnosis/ending.cpp diagnosis/watchdog.cpp)
