oneside_unit_test(bootstrap
  SOURCES admission_test.cpp nodes_test.cpp bootstrap_test.cpp bootstrap_info_test.cpp
  LIBRARIES oneside_bootstrap)
