oneside_layer(bootstrap
  address.cpp auth_listener.cpp bootstrap.cpp bootstrap_info.cpp credentials.cpp
  discovery_client.cpp discovery_server.cpp launcher_env.cpp launcher_link.cpp layout.cpp
  local_group.cpp local_rendezvous_server.cpp mpi.cpp node.cpp node_discovery.cpp openshmem.cpp
  pe_list.cpp pmix_client.cpp rendezvous.cpp root_address.cpp socket.cpp status.cpp tcp.cpp tree.cpp
  unique_id.cpp)
target_link_libraries(oneside_bootstrap PUBLIC oneside_platform)

# Only PMIx's headers are needed here; the library is loaded at run time.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(PMIX QUIET pmix)
endif()
find_path(ONESIDE_PMIX_INCLUDE_DIR pmix.h HINTS ${PMIX_INCLUDE_DIRS})
if(ONESIDE_PMIX_INCLUDE_DIR)
  target_include_directories(oneside_bootstrap SYSTEM PRIVATE ${ONESIDE_PMIX_INCLUDE_DIR})
else()
  message(STATUS "No pmix.h: of the PMIx launchers, only mpirun and srun can start a job, on one node")
endif()
target_compile_definitions(oneside_bootstrap PUBLIC
  ONESIDE_WITH_PMIX=$<BOOL:${ONESIDE_PMIX_INCLUDE_DIR}>)
