oneside_unit_test(platform
  SOURCES dynamic_library_test.cpp process_test.cpp settings_test.cpp units_test.cpp
  LIBRARIES test_support)
target_compile_definitions(platform_test PRIVATE SETTINGS_PAGE="${PROJECT_SOURCE_DIR}/docs/settings.md")
