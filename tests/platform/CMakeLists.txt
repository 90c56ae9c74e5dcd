oneside_unit_test(platform SOURCES settings_test.cpp units_test.cpp LIBRARIES test_support)
