oneside_unit_test(compare SOURCES compare_test.cpp LIBRARIES test_support)

# A copy of the comparison script, so that the tests need only the build tree.
foreach(file IN ITEMS build.sh compare.sh figures.awk plot.awk run.sh tables.awk targets.txt)
  configure_file(${PROJECT_SOURCE_DIR}/bench/${file}
    ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/compare/${file} COPYONLY)
endforeach()
