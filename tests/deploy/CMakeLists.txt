# What deploy/ and the packages promise. Each function check_NAME of a script is one test.

foreach(script chart driver image packages slurm)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  file(STRINGS ${script} checks REGEX "^check_")
  list(TRANSFORM checks REPLACE "^check_([A-Za-z]+).*" "\\1")
  foreach(check IN LISTS checks)
    set(test deploy.${script}.${check})
    add_test(NAME ${test} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${check})
    set_tests_properties(${test} PROPERTIES LABELS deploy TIMEOUT 300 SKIP_RETURN_CODE 77 ENVIRONMENT
      "BUILD=${PROJECT_BINARY_DIR};CMAKE=${CMAKE_COMMAND};CC=${CMAKE_C_COMPILER};SANITIZE=${ONESIDE_SANITIZE_FLAGS}")
    # The check Make of a script makes what its others use.
    if(check STREQUAL Make)
      set_tests_properties(${test} PROPERTIES FIXTURES_SETUP ${script} TIMEOUT 3600)
    else()
      set_tests_properties(${test} PROPERTIES FIXTURES_REQUIRED ${script})
    endif()
  endforeach()
endforeach()
# It waits for Slurm for half a minute, so it must not be the last to start.
set_tests_properties(deploy.slurm.JobRunsOnlyOnFitNodes PROPERTIES COST 30)
