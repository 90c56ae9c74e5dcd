oneside_unit_test(platform
  SOURCES dynamic_library_test.cpp process_test.cpp settings_test.cpp units_test.cpp
  LIBRARIES test_support)
