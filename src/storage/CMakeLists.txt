oneside_layer(storage batch.cpp cache_probe.cpp engine.cpp extra_descriptor.cpp failure.cpp
  file.cpp limits.cpp memory.cpp replacement.cpp stages.cpp transfer.cpp)
target_link_libraries(oneside_storage PUBLIC oneside_platform)
if(ONESIDE_WITH_CUDA)
  target_sources(oneside_storage PRIVATE gpu.cpp)
endif()
