#include "runtime/staged_collective.hpp"

#include <algorithm>

#include "collectives/overlap.hpp"

namespace oneside {
namespace {

class StagedCollective {
 public:
  StagedCollective(Job& job, const Call& call, int team, const Job::Request& request,
                   std::span<char> staging)
      : job_(job),
        call_(call),
        team_(team),
        members_(job.teams().members(team)),
        whole_{request.kind,
               request.bytes,
               {static_cast<char*>(request.dest), 0},
               {const_cast<char*>(static_cast<const char*>(request.source)), 0},
               request.root,
               request.reduction,
               call.name},
        staging_(staging) {}

  void run() const {
    if (job_.teams().runs_as_ll(team_, whole_))
      return job_.engine().collective(call_, team_, whole_);
    if (!needs_staging()) return run_on(whole_.dest.local, whole_.source.local, whole_.bytes);
    const size_t most = piece_bytes();
    if (whole_.bytes > most) {
      // Members whose sizes differ by whole pieces would otherwise not be told so.
      const size_t pieces = divide_up(whole_.bytes, most) % staging_.size();
      job_.collective(call_, team_,
                      {CollectiveKind::broadcast, staging_.data(), staging_.data(), pieces});
    }
    for (size_t start = 0; start < whole_.bytes; start += most)
      run_piece(start, std::min(most, whole_.bytes - start));
  }

 private:
  /// Between islands, peers write a reducescatter's result too.
  bool shares_dest() const {
    return whole_.kind != CollectiveKind::reducescatter || job_.teams().spans_heap_islands(team_);
  }

  bool needs_staging() const {
    const auto is_private = [&](Symmetric buffer, size_t bytes) {
      return job_.find(buffer.local, bytes).local == nullptr;
    };
    return (shares_dest() && is_private(whole_.dest, whole_.dest_bytes(members_.size))) ||
           (whole_.reduces() && is_private(whole_.source, whole_.source_bytes(members_.size)));
  }

  size_t piece_bytes() const {
    const auto one_of = [&](size_t parts) { return staging_.size() / parts / 128 * 128; };
    const size_t size = members_.size;
    if (whole_.kind == CollectiveKind::reducescatter) return one_of(size + 1);
    // The source of a piece has gaps, so it is staged too.
    if (whole_.scatters() && whole_.bytes > one_of(size)) return one_of(2 * size);
    return one_of(whole_.gathers() ? size : 1);
  }

  void run_piece(size_t start, size_t bytes) const {
    char* const dest = whole_.dest.local + start;
    const char* source = whole_.source.local + start;
    char* results = staging_.data();
    if (whole_.reduces() || (whole_.scatters() && bytes != whole_.bytes)) {
      copy_blocks(results, bytes, source, whole_.bytes, bytes, whole_.scatters());
      source = results;
      if (whole_.scatters()) results += members_.size * piece_bytes();
    }
    if (!shares_dest()) return run_on(dest, source, bytes);
    run_on(results, source, bytes);
    const bool has_result =
        whole_.kind == CollectiveKind::broadcast && dest == source && whole_.root == members_.rank;
    if (!has_result) copy_blocks(dest, whole_.bytes, results, bytes, bytes, whole_.gathers());
  }

  void run_on(char* dest, const char* source, size_t bytes) const {
    Collective piece = job_.prepare(call_.name,
                                    {whole_.kind, shares_dest() ? dest : const_cast<char*>(source),
                                     source, bytes, whole_.root, whole_.reduction},
                                    members_);
    if (!shares_dest()) piece.dest.local = dest;
    check_overlap(piece, members_);
    job_.engine().collective(call_, team_, piece);
  }

  /// One block, or one for each member. The pitches are from one to the next.
  void copy_blocks(char* to, size_t to_pitch, const char* from, size_t from_pitch, size_t bytes,
                   bool for_each_member) const {
    int blocks = for_each_member ? members_.size : 1;
    if (to_pitch == from_pitch) bytes *= std::exchange(blocks, 1);
    for (int block = 0; block < blocks; ++block) {
      job_.engine().copy_on_device(call_, to + block * to_pitch, from + block * from_pitch, bytes);
    }
  }

  Job& job_;
  const Call& call_;
  int team_;
  Members members_;
  Collective whole_;
  std::span<char> staging_;
};

}  // namespace

void staged_collective(Job& job, const Call& call, int team, const Job::Request& request,
                       std::span<char> staging) {
  if (request.bytes == 0) return job.collective(call, team, request);
  job.note_collective(call.name);
  StagedCollective(job, call, team, request, staging).run();
}

}  // namespace oneside
