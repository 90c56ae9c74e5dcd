# The software NIC; see docs/soft-nic.md.
find_path(ONESIDE_MLX5_INCLUDE_DIR infiniband/mlx5dv.h)
if(NOT ONESIDE_MLX5_INCLUDE_DIR)
  message(STATUS "The software NIC is not built, since libibverbs' headers are missing")
  return()
endif()

# It is preloaded into programs that have no sanitizer, and its speed is that of the tests on it.
add_library(soft_nic MODULE
  completion_queue.cpp context.cpp devices.cpp doorbells.cpp event_file.cpp fabric.cpp gpu.cpp
  memory.cpp nic.cpp placement.cpp preload.cpp queries.cpp queue_pair.cpp receive_queue.cpp
  requester.cpp responder.cpp send_queue.cpp settings.cpp work.cpp)
target_include_directories(soft_nic SYSTEM PRIVATE ${ONESIDE_MLX5_INCLUDE_DIR})
target_compile_options(soft_nic PRIVATE -O1 -fno-sanitize=all)
target_link_options(soft_nic PRIVATE -fno-sanitize=all
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(soft_nic PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(soft_nic PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
set_source_files_properties(preload.cpp PROPERTIES COMPILE_OPTIONS -U_FORTIFY_SOURCE)
configure_file(${PROJECT_SOURCE_DIR}/scripts/with-soft-nic
  ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/with-soft-nic COPYONLY)

add_subdirectory(checks)
