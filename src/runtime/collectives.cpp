// A Job's collectives: checking a program's request and handing it to the engine.

#include "runtime/collectives.hpp"

#include "platform/error.hpp"
#include "runtime/job.hpp"

namespace oneside {

uint64_t symmetric_place(const Job& job, Symmetric object) {
  constexpr uint64_t kVariables = uint64_t{1} << 62;
  constexpr uint64_t kConstants = uint64_t{1} << 63;
  const StaticSegment& statics = job.static_segment();
  const uint64_t address = address_of(object.local);
  if (object.stride == 0) return kConstants + (address - address_of(statics.begin));
  const uint64_t offset = address - address_of(statics.shared.local);
  return offset < static_cast<uint64_t>(statics.shared.stride)
             ? kVariables + offset
             : address - address_of(job.heap_start().local);
}

void digest_buffers(const Job& job, Collective& call) {
  call.buffers =
      digest_of_buffers(call, symmetric_place(job, call.dest), symmetric_place(job, call.source));
}

void check_overlap(const Collective& call, const Members& members) {
  if (!has_usable_buffers(call, members))
    throw Error(Errc::invalid_argument, overlap_mistake(call.kind));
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
