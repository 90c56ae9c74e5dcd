oneside_unit_test(topology
  SOURCES path_table_test.cpp plan_test.cpp topology_test.cpp
  LIBRARIES oneside_topology test_support)
