target_sources(oneside_runtime PRIVATE
  gpu/device.cpp gpu/proxy_copy_queue.cpp gpu/gpu_engine.cpp gpu/gpu_ibgda.cpp gpu/gpu_network.cpp
  gpu/gpu_collectives.cpp gpu/gpu_proxy_engine.cpp gpu/gpu_transfers.cpp gpu/kernels.cpp
  gpu/stream_pool.cpp gpu/fabric.cpp gpu/multicast.cpp gpu/shared_context_copy_queue.cpp
  gpu/update_launcher.cpp)
oneside_embed_kernels(oneside_runtime ${CMAKE_CURRENT_LIST_DIR}/kernels.cu oneside_embedded_kernels)
oneside_embed_kernels(oneside_runtime ${CMAKE_CURRENT_LIST_DIR}/proxy_kernels.cu oneside_proxy_kernels)
oneside_embed_kernels(oneside_runtime ${CMAKE_CURRENT_LIST_DIR}/multicast_kernels.cu
  oneside_multicast_kernels 90)
