# bench/compare.py, with mocks for the libraries, compilers, launchers and MPS.

if(NOT TARGET oneside_python)
  add_test(NAME compare.NeedsPython COMMAND sh -c "echo 'run scripts/python-environment'; exit 77")
  set_tests_properties(compare.NeedsPython PROPERTIES LABELS compare SKIP_RETURN_CODE 77)
  return()
endif()

get_target_property(python oneside_python ONESIDE_INTERPRETER)
foreach(name IN ITEMS Readers Verdicts Report Steps)
  string(TOLOWER test_${name}.py file)
  add_test(NAME compare.${name} COMMAND ${python} -B -m pytest ${file}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(compare.${name} PROPERTIES LABELS compare TIMEOUT 300)
endforeach()
