// A Job's collectives: checking a program's request and handing it to the engine.

#include "runtime/collectives.hpp"

#include "platform/error.hpp"
#include "runtime/job.hpp"

namespace oneside {

void fail_overlap(CollectiveKind kind) {
  throw Error(Errc::invalid_argument, overlap_mistake(kind));
}

std::string overlap_mistake(CollectiveKind kind) {
  const std::string apart = "dest and source overlap; pass buffers that lie apart";
  switch (kind) {
    case CollectiveKind::alltoall: return apart + ", since an alltoall cannot run in place";
    case CollectiveKind::fcollect: return apart + ", or this PE's own block of dest as source";
    case CollectiveKind::reducescatter:
      return apart + ", or the first or this PE's own block of source as dest";
    default: return apart + ", or the same one twice";
  }
}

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
  digest_buffers(*this, result);
  return result;
}

void Job::collective(const Call& call, int team, const Request& request) {
  bind(call.name);
  note_collective(call.name);
  const Members members = teams_.members(team);
  const Collective prepared = prepare(call.name, request, members.size);
  check_overlap(prepared, members);
  if (request.kind == CollectiveKind::barrier) engine_->quiet_for_barrier(call);
  engine_->collective(call, team, prepared);
}

}  // namespace oneside
