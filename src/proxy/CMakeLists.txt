oneside_layer(proxy fifo_consumer.cpp live_proxies.cpp proxy.cpp proxy_thread.cpp worker_pool.cpp)
target_link_libraries(oneside_proxy PUBLIC oneside_transport)
