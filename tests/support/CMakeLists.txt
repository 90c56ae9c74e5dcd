add_library(test_support STATIC shell.cpp)
target_link_libraries(test_support PUBLIC oneside_platform)
add_dependencies(test_support oneside_cli)
