#pragma once

#include "bootstrap/address.hpp"
#include "bootstrap/socket.hpp"

// What only sockets between nodes need.

namespace oneside {

/// None, with errno set, if that cannot be had. Port 0 is any that is free.
Socket listen_at(const TcpEndpoint& here);

/// A socket that shows POLLOUT once it has connected or failed to. None if it fails at once.
Socket start_connecting(const TcpEndpoint& there);

TcpEndpoint local_endpoint(const Socket& socket);

/// Has the kernel send keep-alive probes, and gives up waiting for a transfer once
/// is_unresponsive() holds.
void keep_alive(Socket& socket, Seconds peer_timeout);

/// Whether the other node's kernel has left all that was sent unanswered for `peer_timeout`, where
/// 0 is for ever. A kernel answers however busy its node is, and for a stopped process too.
bool is_unresponsive(const Socket& socket, Seconds peer_timeout);

/// A send then blocks only once that much is unacknowledged.
void set_send_buffer(const Socket& socket, int bytes);

/// What has been sent but not yet acknowledged.
size_t unacknowledged_bytes(const Socket& socket);

}  // namespace oneside
