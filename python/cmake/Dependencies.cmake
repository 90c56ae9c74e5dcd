# pip's build reads this just after project(). A wheel takes only headers from Oneside's
# dependencies, so it needs none of them where it is installed. Those that are missing here are
# unpacked from the system's packages into the build directory, which needs no root.

set(unpacked ${PROJECT_BINARY_DIR}/packages)
list(APPEND CMAKE_PREFIX_PATH ${unpacked}/usr $ENV{CONDA_PREFIX})

# Sets `result` to the packages, in the installing script's list `name`, that lack their header.
function(oneside_missing_packages name result)
  file(READ ${PROJECT_SOURCE_DIR}/scripts/install-packages script)
  string(REGEX MATCH "\n${name}=\\([^)]*" entries "${script}")
  string(REGEX MATCHALL "[a-z0-9.+-]+:<[^>]+" entries "${entries}")
  set(missing "")
  foreach(entry IN LISTS entries)
    string(REPLACE ":<" ";" entry ${entry})
    list(POP_FRONT entry package header)
    unset(directory)
    find_path(directory ${header} NO_CACHE)
    if(NOT directory)
      list(APPEND missing ${package})
    endif()
  endforeach()
  set(${result} ${missing} PARENT_SCOPE)
endfunction()

# A machine with no network is given `patience` seconds to show that.
function(oneside_unpack patience)
  message(STATUS "Unpacking ${ARGN} into the build directory")
  # The system's lists of packages may be stale or absent, and only root can renew them.
  file(MAKE_DIRECTORY ${unpacked}/lists/partial)
  set(apt apt-get -qq -o Dir::State::Lists=${unpacked}/lists -o Dir::Cache=${unpacked}
    -o APT::Sandbox::User=root)
  execute_process(COMMAND ${apt} -o Acquire::Retries=0 update TIMEOUT ${patience})
  foreach(package IN LISTS ARGN)
    execute_process(COMMAND ${apt} download ${package} WORKING_DIRECTORY ${unpacked} TIMEOUT 120)
  endforeach()
  file(GLOB archives ${unpacked}/*.deb)
  foreach(archive IN LISTS archives)
    execute_process(COMMAND dpkg-deb --extract ${archive} ${unpacked})
  endforeach()
endfunction()

oneside_missing_packages(build missing)
if(NOT DEFINED ONESIDE_UCX OR ONESIDE_UCX)
  oneside_missing_packages(optional wanted)
endif()
if(missing)
  oneside_unpack(120 ${missing} ${wanted})
  oneside_missing_packages(build missing)
elseif(wanted)
  oneside_unpack(20 ${wanted})
endif()
if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "Oneside needs headers that this machine lacks and could not fetch. On Debian "
    "or Ubuntu run\n  sudo apt-get install ${missing}\nElsewhere, install the same libraries with "
    "the system's package manager or conda. Then run pip again.")
endif()
if(EXISTS ${unpacked}/usr/include)
  # Debian keeps the headers that differ by processor in a directory of their own.
  include_directories(SYSTEM ${unpacked}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
endif()

# find_package(fmt) gives the headers alone.
find_path(ONESIDE_FMT_INCLUDE fmt/std.h)
if(NOT ONESIDE_FMT_INCLUDE)
  message(FATAL_ERROR "Oneside needs fmt 9 or newer; install it, with conda for one, and try again.")
endif()
add_library(fmt::fmt INTERFACE IMPORTED)
target_include_directories(fmt::fmt INTERFACE ${ONESIDE_FMT_INCLUDE})
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/fmt-config.cmake "")
file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/fmt-config-version.cmake
  "set(PACKAGE_VERSION_COMPATIBLE TRUE)\n")
