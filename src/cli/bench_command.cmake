target_sources(oneside_cli PRIVATE bench_command.cpp)
target_link_libraries(oneside_cli PRIVATE oneside_bench_plan)
set_property(SOURCE main.cpp APPEND PROPERTY COMPILE_DEFINITIONS ONESIDE_HAS_BENCH)

file(RELATIVE_PATH libexec ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR})
set_property(SOURCE bench_command.cpp PROPERTY COMPILE_DEFINITIONS
  ONESIDE_BENCH_WORKER="${libexec}/oneside/bench")
