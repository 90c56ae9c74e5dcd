oneside_unit_test(starting
  SOURCES api_test.cpp exposure_test.cpp gpu_test.cpp hosts_abort_test.cpp hosts_test.cpp
    mpi_test.cpp
  LIBRARIES test_support oneside_bootstrap)
add_dependencies(starting_test host_scenarios network_pe)

# starting_program(NAME SOURCE LIBRARIES...): a program that the tests start. The tests that need
# one skip if it was not built.
function(starting_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN} oneside::oneside)
  add_dependencies(starting_test ${name})
endfunction()

starting_program(starter starter.c ${CMAKE_DL_LIBS})
starting_program(starter_shmem shmem_starter.c)
if(ONESIDE_WITH_CUDA)
  starting_program(gpu_starter gpu_starter.cu)
endif()
configure_file(with_hosts.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/with_hosts COPYONLY)
configure_file(with_slurm.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/with_slurm COPYONLY)

# mpi_programs(NAME PACKAGE LIBRARY): mpi_starter.c against one MPI, as a program and as a module.
function(mpi_programs name package library)
  pkg_check_modules(${name} QUIET ${package})
  find_library(ONESIDE_${name}_LIBRARY ${library} HINTS ${${name}_LIBRARY_DIRS})
  if(NOT ${name}_FOUND OR NOT ONESIDE_${name}_LIBRARY)
    return()
  endif()
  add_library(${name}_interface INTERFACE)
  target_include_directories(${name}_interface SYSTEM INTERFACE ${${name}_INCLUDE_DIRS})
  target_link_libraries(${name}_interface INTERFACE ${ONESIDE_${name}_LIBRARY})
  starting_program(starter_${name} mpi_starter.c ${name}_interface)
  add_library(module_${name} MODULE mpi_starter.c)
  target_link_libraries(module_${name} PRIVATE ${name}_interface oneside::oneside)
  set_target_properties(module_${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_dependencies(starting_test module_${name})
endfunction()

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  mpi_programs(openmpi ompi-c mpi)
  mpi_programs(mpich mpich mpich)
endif()

find_library(ONESIDE_OSHMEM_LIBRARY oshmem HINTS ${openmpi_LIBRARY_DIRS})
if(ONESIDE_OSHMEM_LIBRARY)
  starting_program(starter_foreign_shmem shmem_starter.c ${ONESIDE_OSHMEM_LIBRARY})
endif()
