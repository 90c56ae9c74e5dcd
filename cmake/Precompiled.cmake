# The standard headers and GoogleTest's are parsed once, and not for every source.
# -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON turns that off, as clang-tidy needs.

set(ONESIDE_COMMON_HEADERS algorithm array atomic bit chrono condition_variable cstring deque
  filesystem fstream functional future map memory mutex optional set span sstream string thread
  unordered_map vector)

# oneside_precompile(NAME HEADERS...): makes them available to oneside_use_precompiled(), with the
# options of the present directory.
function(oneside_precompile name)
  if(CMAKE_DISABLE_PRECOMPILE_HEADERS)
    return()
  endif()
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  set_target_properties(${name} PROPERTIES VISIBILITY_INLINES_HIDDEN ON EXPORT_COMPILE_COMMANDS OFF)
  foreach(header IN LISTS ONESIDE_COMMON_HEADERS ARGN)
    target_precompile_headers(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
  endforeach()
endfunction()

# oneside_use_precompiled(TARGET NAME): but not for a target or a source with options of its own.
# GCC keeps its optimiser's settings with the headers, and crashes where they differ.
function(oneside_use_precompiled target name)
  if(NOT TARGET ${name})
    return()
  endif()
  get_target_property(theirs ${name} COMPILE_OPTIONS)
  get_target_property(ours ${target} COMPILE_OPTIONS)
  get_target_property(keeps_ubsan ${target} KEEPS_UBSAN)
  if(NOT ours STREQUAL theirs OR (keeps_ubsan AND ONESIDE_SANITIZE MATCHES undefined))
    return()
  endif()
  target_precompile_headers(${target} REUSE_FROM ${name})
  set_target_properties(${target} PROPERTIES PCH_WARN_INVALID OFF)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fPIC>")
  get_target_property(directory ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  list(TRANSFORM sources PREPEND ${directory}/ REGEX "^[^/]")
  foreach(source IN LISTS sources)
    get_property(has_options SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY COMPILE_OPTIONS SET)
    if(has_options)
      set_property(SOURCE ${source} TARGET_DIRECTORY ${target} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()

oneside_precompile(common_headers)
