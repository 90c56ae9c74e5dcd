oneside_layer(bootstrap
  doorway.cpp gathering.cpp launcher_link.cpp machine.cpp meeting.cpp pe_list.cpp socket.cpp
  ticket.cpp token.cpp unique_id.cpp)
target_link_libraries(oneside_bootstrap PUBLIC oneside_platform)
