#include "runtime/diagnosis/membership.hpp"

#include <sys/eventfd.h>

namespace oneside {

Membership::Membership(Meeting& meeting, const Settings& settings)
    : segment(meeting, Bulletin::kLabel, Bulletin::slot_bytes()),
      bulletin(segment.slot(0), meeting.pe(), meeting.n_pes()),
      bell(meeting.broadcast(meeting.pe() == 0 ? create_event() : Descriptor())),
      launcher(LauncherLink::connect(settings)) {}

Descriptor create_event() {
  Descriptor event(::eventfd(0, EFD_CLOEXEC));
  if (!event) fail_errno("make an event");
  return event;
}

void raise_event(const Descriptor& event) { ::eventfd_write(event.get(), 1); }

}  // namespace oneside
