# PEs are threads here, so that ThreadSanitizer sees every side of each protocol.
oneside_unit_test(primitives
  SOURCES atomic_locks_test.cpp collective_test.cpp copy_offer_test.cpp reducer_test.cpp
    signal_test.cpp team_test.cpp ../collectives/grid_ll_test.cpp
  LIBRARIES oneside_platform)
set_target_properties(primitives_test PROPERTIES KEEPS_UBSAN ON)
