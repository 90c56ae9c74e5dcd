# It extends the verbs transport. Only libmlx5's headers are needed here.
if(ONESIDE_WITH_VERBS AND EXISTS ${ONESIDE_VERBS_INCLUDE_DIR}/infiniband/mlx5dv.h)
  set(ONESIDE_WITH_IBGDA ON CACHE INTERNAL "")
  target_sources(oneside_transport PRIVATE host_atomics.cpp ibgda_nic.cpp ibgda_transport.cpp
    kernel_queues.cpp kernel_tables.cpp mlx5_domain.cpp queue_pairs.cpp)
else()
  set(ONESIDE_WITH_IBGDA OFF CACHE INTERNAL "")
  target_sources(oneside_transport PRIVATE no_ibgda.cpp)
endif()
