oneside_layer(node gpus.cpp resources.cpp)
target_link_libraries(oneside_node PUBLIC oneside_platform)
