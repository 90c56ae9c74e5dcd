target_sources(oneside PRIVATE
  shmem/collectives.cpp shmem/names.cpp shmem/runtime.cpp
  shmem/setup.cpp shmem/teams.cpp shmem/transfers.cpp shmem/waits.cpp)

# Writes the compiler wrappers to `directory`. They find the rest by the paths given from there.
function(oneside_write_wrappers directory include_from_bin lib_from_bin)
  set(names oshcc oshc++)
  set(variables CC CXX)
  set(compilers cc c++)
  foreach(name variable compiler IN ZIP_LISTS names variables compilers)
    configure_file(shmem/oshcc.in ${directory}/${name} @ONLY)
  endforeach()
endfunction()

oneside_write_wrappers(${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${PROJECT_SOURCE_DIR}/include ../lib)

set(installed ${CMAKE_CURRENT_BINARY_DIR}/installed)
file(RELATIVE_PATH to_include ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
oneside_write_wrappers(${installed} ${to_include} ${to_lib})
install(PROGRAMS ${installed}/oshcc ${installed}/oshc++ TYPE BIN)
