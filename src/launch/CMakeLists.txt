oneside_layer(launch
  crew.cpp gpu_sharing.cpp keeper.cpp launch.cpp mpirun.cpp mps.cpp output.cpp process.cpp
  process_tree.cpp signals.cpp switchboard.cpp verdict.cpp)
target_link_libraries(oneside_launch PUBLIC oneside_bootstrap oneside_node)
