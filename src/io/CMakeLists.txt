oneside_layer(io batch.cpp cache_probe.cpp engine.cpp extra_descriptor.cpp failure.cpp
  file.cpp limits.cpp memory.cpp atomic_file.cpp transfer.cpp)
target_link_libraries(oneside_io PUBLIC oneside_platform)
if(ONESIDE_WITH_CUDA)
  target_sources(oneside_io PRIVATE gpu.cpp)
endif()
