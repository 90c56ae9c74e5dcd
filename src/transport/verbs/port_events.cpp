#include "transport/verbs/port_events.hpp"

#include <fcntl.h>

namespace oneside::network {

PortEvents::PortEvents(const Port& port)
    : port_(port),
      channel_(port.own(verbs().create_comp_channel(port.context()), verbs().destroy_comp_channel,
                        "make a completion channel")),
      descriptor_(both_.either(channel_->fd, port.context()->async_fd)) {
  ::fcntl(channel_->fd, F_SETFL, O_NONBLOCK);
}

bool PortEvents::take_notifications() {
  bool any = false;
  ibv_cq* queue = nullptr;
  for (void* unused = nullptr; verbs().get_cq_event(channel(), &queue, &unused) == 0; any = true)
    verbs().ack_cq_events(queue, 1);
  return any;
}

void PortEvents::take_faults() {
  for (ibv_async_event event{}; verbs().get_async_event(port_.context(), &event) == 0;) {
    verbs().ack_async_event(&event);
    const char* const words = verbs().event_type_str(event.event_type);
    const auto is_for_this_port = [&] { return event.element.port_num == port_.number(); };
    switch (event.event_type) {
      case IBV_EVENT_DEVICE_FATAL:
      case IBV_EVENT_CQ_ERR:
      case IBV_EVENT_SRQ_ERR:
        port_.fail_to("go on", fmt::format("it reports \"{}\"; see `dmesg` on this node, and leave "
                                           "the NIC out with NVSHMEM_HCA_LIST",
                                           words));
      case IBV_EVENT_QP_FATAL:
      case IBV_EVENT_QP_REQ_ERR:
      case IBV_EVENT_QP_ACCESS_ERR: last_fault_ = fmt::format("after \"{}\", ", words); break;
      // Connections outlast a link that is soon up again.
      case IBV_EVENT_PORT_ERR:
        if (is_for_this_port()) last_fault_ = "this PE's link is down, and ";
        break;
      case IBV_EVENT_PORT_ACTIVE:
        if (is_for_this_port()) last_fault_.clear();
        break;
      default: break;
    }
  }
}

}  // namespace oneside::network
