#include "diagnostics/membership.hpp"

#include <sys/eventfd.h>

#include "runtime/job.hpp"

namespace oneside {
namespace {

size_t bulletin_bytes(const Bootstrap& bootstrap) {
  return bootstrap.n_pes() * StatusTable::slot_bytes();
}

Descriptor share_bulletin(Bootstrap& bootstrap) {
  LocalGroup& node = bootstrap.node();
  return node.broadcast(node.rank() == 0
                            ? create_memory_file(StatusTable::kLabel, bulletin_bytes(bootstrap))
                            : Descriptor());
}

Descriptor share_bell(LocalGroup& node) {
  return node.broadcast(node.rank() == 0 ? create_event() : Descriptor());
}

}  // namespace

Membership::Membership(Job& member)
    : file(share_bulletin(member.bootstrap())),
      memory(file, bulletin_bytes(member.bootstrap())),
      bulletin(memory.data(), member.my_pe(), member.n_pes()),
      bell(share_bell(member.bootstrap().node())),
      launcher(LauncherLink::connect(member.settings())),
      job(&member) {
  if (member.bootstrap().n_nodes() > 1)
    courier.emplace(member.bootstrap(), bulletin, member.settings().peer_timeout);
}

void Membership::post_final_steps() {
  const Job* const member = job;
  if (member == nullptr) return;
  const Teams* const all = &member->teams();
  FinalSteps steps{};
  for (int team = 0; team < std::min<int>(all->capacity(), steps.size()); ++team) {
    steps[team] = {all->steps_taken(team), all->gpu_steps_taken(team)};
  }
  bulletin.post_final_steps(steps);
}

Descriptor create_event() {
  Descriptor event(::eventfd(0, EFD_CLOEXEC));
  if (!event) fail_errno("make an event");
  return event;
}

void raise_event(const Descriptor& event) { ::eventfd_write(event.get(), 1); }

}  // namespace oneside
