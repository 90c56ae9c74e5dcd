oneside_unit_test(topology SOURCES plan_test.cpp topology_test.cpp LIBRARIES oneside_topology test_support)
