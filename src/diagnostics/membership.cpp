#include "diagnostics/membership.hpp"

#include <sys/eventfd.h>

#include "diagnostics/job_view.hpp"

namespace oneside {
namespace {

size_t status_table_bytes(const Bootstrap& bootstrap) {
  return bootstrap.n_pes() * StatusTable::slot_bytes();
}

Descriptor share_status_table(Bootstrap& bootstrap) {
  LocalGroup& node = bootstrap.node();
  return node.broadcast(node.rank() == 0
                            ? create_memory_file(StatusTable::kLabel, status_table_bytes(bootstrap))
                            : Descriptor());
}

Descriptor share_abort_event(LocalGroup& node) {
  return node.broadcast(node.rank() == 0 ? create_event() : Descriptor());
}

}  // namespace

Membership::Membership(JobView& member)
    : file(share_status_table(member.bootstrap())),
      memory(file, status_table_bytes(member.bootstrap())),
      status_table(memory.data(), member.my_pe(), member.n_pes()),
      abort_event(share_abort_event(member.bootstrap().node())),
      launcher(LauncherLink::connect(member.settings())),
      job(&member) {
  Bootstrap& bootstrap = member.bootstrap();
  if (bootstrap.n_nodes() == 1) return;
  relay.emplace(bootstrap.layout(), bootstrap.node(), bootstrap.share_control_connections(),
                status_table, member.settings().peer_timeout);
}

void Membership::post_final_steps() {
  const JobView* const member = job;
  if (member == nullptr) return;
  FinalSteps steps{};
  for (int team = 0; team < std::min<int>(member->team_capacity(), steps.size()); ++team) {
    steps[team] = member->steps_taken(team);
  }
  status_table.post_final_steps(steps);
}

Descriptor create_event() {
  Descriptor event(::eventfd(0, EFD_CLOEXEC));
  if (!event) fail_errno("make an event");
  return event;
}

void raise_event(const Descriptor& event) { ::eventfd_write(event.get(), 1); }

}  // namespace oneside
