#pragma once

#include "transport/am/message_channel.hpp"
#include "transport/shm/inboxes.hpp"

namespace oneside::network {

/// Reaches the PEs that `inboxes` does, from and to host memory. It has no connections to lose: the
/// watchdog sees a PE of this node end.
std::unique_ptr<MessageChannel> open_shm_channel(std::shared_ptr<Inboxes> inboxes);

/// Uses shared memory for the PEs that `inboxes` reaches, and `network` for the rest. With no
/// `inboxes`, it is `network`.
std::unique_ptr<MessageChannel> with_shared_memory(std::unique_ptr<MessageChannel> network,
                                                   std::shared_ptr<Inboxes> inboxes);

/// For a job whose PEs all have each other's inboxes, and so need no network.
Provider shm_provider();

}  // namespace oneside::network
