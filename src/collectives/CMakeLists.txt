oneside_layer(collectives
  across_islands.cpp from_puts.cpp hierarchical.cpp hierarchical_reduce.cpp local_steps.cpp on_cpu.cpp
  overlap.cpp team_topology.cpp)
target_link_libraries(oneside_collectives PUBLIC oneside_proxy)
# The reduce loops need the vectoriser.
set_property(SOURCE on_cpu.cpp PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
