# The last step of installing into a wheel, which would hold a whole copy for each symbolic link.
# The library keeps its soname, and each of its other names becomes a linker script.

set(lib $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib)
file(READ_SYMLINK ${lib}/liboneside.so soname)
file(GLOB names ${lib}/lib*)
foreach(name IN LISTS names)
  if(IS_SYMLINK ${name})
    file(REMOVE ${name})
    file(WRITE ${name} "INPUT(${soname})\n")
  endif()
endforeach()
