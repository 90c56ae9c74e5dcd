#pragma once

#include "bootstrap/address.hpp"
#include "bootstrap/socket.hpp"

// What only sockets between nodes need.

namespace oneside {

/// None, with errno set, if that cannot be had. Port 0 is any that is free.
Socket listen_at(const TcpEnd& here);

/// A socket that shows POLLOUT once it has connected or failed to. None if it fails at once.
Socket start_connecting(const TcpEnd& there);

TcpEnd near_end(const Socket& socket);

/// Has the kernel ask the other node's for a sign of life each second, and gives up waiting for
/// a transfer once is_silent() holds.
void keep_alive(Socket& socket, Seconds patience);

/// Whether the other node's kernel has left all that was sent unanswered for `patience`, where
/// 0 is for ever. A kernel answers however busy its node is, and for a stopped process too.
bool is_silent(const Socket& socket, Seconds patience);

/// A send then need not wait until that much is under way.
void set_send_room(const Socket& socket, int bytes);

/// What has been sent, but has yet to arrive.
size_t bytes_under_way(const Socket& socket);

}  // namespace oneside
