// A Job's collectives: checking a program's request and handing it to the engine.

#include "platform/error.hpp"
#include "runtime/job.hpp"

namespace oneside {

Collective Job::prepare(const char* call, const Request& request, int members) const {
  Collective result{request.kind, request.bytes, {}, {}, request.root, request.reduction, call};
  if (request.root < 0 || request.root >= members) {
    fail(Errc::invalid_argument, "the root is {}; this team has ranks 0 to {}", request.root,
         members - 1);
  }
  if (!result.moves_data()) return result;
  const size_t source_bytes = total_bytes(request.bytes, result.scatters() ? members : 1);
  result.dest = locate(request.dest, total_bytes(request.bytes, result.gathers() ? members : 1));
  result.source =
      result.reduces() ? locate(request.source, source_bytes) : find(request.source, source_bytes);
  if (result.source.local == nullptr) {
    result.source.local = const_cast<char*>(static_cast<const char*>(request.source));
  }
  return result;
}

void Job::collective(const Call& call, int team, const Request& request) {
  bind(call.name);
  note_collective(call.name);
  const Collective prepared = prepare(call.name, request, teams_.members(team).size);
  if (request.kind == CollectiveKind::barrier) engine_->quiet_for_barrier(call);
  engine_->collective(call, team, prepared);
}

}  // namespace oneside
