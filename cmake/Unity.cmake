# Most of a source's time goes into the headers that its neighbours include too, so a target's C++
# sources are compiled in batches. Their private names must therefore differ, and as in a header, a
# class may have no member of a private type. A source with options or definitions of its own is
# compiled alone, as all are with -DCMAKE_UNITY_BUILD=OFF.

# Batches the targets of `directory`, and of those below it, and gives them precompiled headers.
function(oneside_batch_sources directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    set(batched ${sources})
    list(FILTER batched INCLUDE REGEX "\\.cpp$")
    list(LENGTH batched count)
    file(RELATIVE_PATH place ${PROJECT_SOURCE_DIR} ${directory})
    get_target_property(libraries ${target} LINK_LIBRARIES)
    if(count GREATER 0 AND libraries MATCHES "GTest|nvshmem_(job|harness)")
      oneside_use_precompiled(${target} test_headers)
    elseif(count GREATER 0 AND place MATCHES "^(src|tools)/")
      oneside_use_precompiled(${target} common_headers)
    endif()
    if(count LESS 3 OR target MATCHES "^nanobind")
      continue()
    endif()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 20)
    # Each CUDA source is a module of its own.
    list(FILTER sources INCLUDE REGEX "\\.cu$")
    list(TRANSFORM sources PREPEND ${directory}/ REGEX "^[^/]")
    if(sources)
      set_property(SOURCE ${sources} TARGET_DIRECTORY ${target} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${child} fetched)
    if(NOT fetched)
      oneside_batch_sources(${child})
    endif()
  endforeach()
endfunction()

if(NOT DEFINED CMAKE_UNITY_BUILD)
  oneside_batch_sources(${PROJECT_SOURCE_DIR})
endif()
