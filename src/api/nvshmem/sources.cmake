target_sources(oneside PRIVATE
  nvshmem/calls.cpp nvshmem/memory.cpp nvshmem/modules.cpp nvshmem/names.cpp nvshmem/setup.cpp
  nvshmem/teams.cpp nvshmem/traced_session.cpp)
# The thousands of names only forward, and must not each take in a copy of what they call.
set_property(SOURCE nvshmem/names.cpp shmem/names.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
# The library needs none of CUDA's runtime headers, which are slow to compile.
target_compile_definitions(oneside PRIVATE ONESIDE_NO_CUDA)
