#pragma once

#include "transport/am/message_channel.hpp"
#include "transport/provider.hpp"

namespace oneside::network {

/// A Transport with every capability, made of active messages: the target's proxy checks each
/// operation and carries it out.
std::unique_ptr<Transport> open_am_transport(std::unique_ptr<MessageChannel> channel,
                                             const TransportConfig& config);

}  // namespace oneside::network
