# The target `packages` makes a tarball, and a .deb where Debian's tools are, in packages/ of the
# build tree. Included after Install.cmake. Checked by tests/deploy/packages on Debian 12.

set(CPACK_PACKAGE_NAME oneside)
set(CPACK_PACKAGE_VENDOR Oneside)
set(CPACK_PACKAGE_CONTACT "The Oneside maintainers")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME oneside-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_GENERATOR TGZ)

find_program(ONESIDE_DPKG_SHLIBDEPS dpkg-shlibdeps)
find_program(ONESIDE_FILE file)
if(ONESIDE_DPKG_SHLIBDEPS AND ONESIDE_FILE)
  list(APPEND CPACK_GENERATOR DEB)
else()
  message(STATUS "No dpkg-shlibdeps or no file: the target `packages` makes no .deb")
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Kernels put, get and signal into each other's memory. Programs written for
NVSHMEM or OpenSHMEM build unchanged. It is installed in /opt/oneside.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded at run time, and only by jobs that span machines.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "libhwloc15, libpmix2, libucx0, libibverbs1, ibverbs-providers, libfabric1")

# In /usr, oshcc and oshrun would collide with Open MPI's, and the headers with NVSHMEM's. So the
# .deb has a prefix of its own, and links for only the names that are Oneside's alone.
get_target_property(soversion oneside SOVERSION)
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_BINARY_DIR}/package/ForEachGenerator.cmake)
file(CONFIGURE OUTPUT ${CPACK_PROJECT_CONFIG_FILE} CONTENT [[
if(CPACK_GENERATOR STREQUAL DEB)
  set(CPACK_PACKAGING_INSTALL_PREFIX /opt/oneside)
  set(CPACK_PRE_BUILD_SCRIPTS "@PROJECT_BINARY_DIR@/package/LinkFromUsr.cmake")
endif()
]] @ONLY)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/package/LinkFromUsr.cmake CONTENT [[
set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)
set(prefix ../../opt/oneside)
set(library liboneside.so.@soversion@)
file(MAKE_DIRECTORY ${usr}/bin ${usr}/lib)
file(CREATE_LINK ${prefix}/@CMAKE_INSTALL_BINDIR@/oneside ${usr}/bin/oneside SYMBOLIC)
file(CREATE_LINK ${prefix}/@CMAKE_INSTALL_LIBDIR@/${library} ${usr}/lib/${library} SYMBOLIC)
]] @ONLY)

include(CPack)
# CPack's own target, `package`, would build the tests and the examples first.
add_custom_target(packages COMMAND ${CMAKE_CPACK_COMMAND} WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(packages product)
