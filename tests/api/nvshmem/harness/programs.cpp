#include "api/nvshmem/harness/programs.hpp"

#include <algorithm>
#include <stdexcept>

namespace oneside::testing {
namespace {

void set_operands(Trial& trial, const Call& call, char* address, const Team& team) {
  const size_t count = source_count(call, team.members.size());
  for (const int pe : team.members) {
    trial.set(pe, address, operands(call.op, call.type, count, trial.dice()));
  }
}

void copy_on_members(Trial& trial, const Team& team, char* dest, char* source, size_t bytes) {
  for (const int pe : team.members) {
    trial.on(pe, {.op = Op::local_copy, .dest = dest, .source = source, .count = bytes});
  }
}

}  // namespace

size_t switch_bytes(size_t senders) {
  return (on_gpu() ? 32 << 10 : 64 * std::clamp(nvshmem_n_pes(), 4, 32)) / senders;
}

Call in_bytes(Call call) {
  if (call.op >= Op::and_reduce) return call;
  call.count *= size_of(call.type);
  call.type = Type::mem;
  return call;
}

Team split(const Team& parent, int start, int stride, int size) {
  Team team{NVSHMEM_TEAM_INVALID, std::vector<int>(size)};
  for (int rank = 0; rank < size; ++rank)
    team.members[rank] = parent.members[start + rank * stride];
  if (parent.handle != NVSHMEM_TEAM_INVALID &&
      nvshmem_team_split_strided(parent.handle, start, stride, size, nullptr, 0, &team.handle) !=
          0) {
    throw std::runtime_error("nvshmem_team_split_strided failed");
  }
  return team;
}

void add_transfer(Trial& trial, Call call, size_t dest_offset, size_t source_offset) {
  const size_t bytes = call.count * size_of(call.type);
  call.dest = trial.take(bytes * call.dest_stride, dest_offset);
  call.source = trial.take(bytes * call.source_stride, source_offset);
  call.value = trial.dice().bits();
  if (call.op == Op::put_signal || call.op == Op::put_signal_nbi) {
    call.signal = trial.take(sizeof(uint64_t));
    call.how = call.value % 2 == 0 ? NVSHMEM_SIGNAL_SET : NVSHMEM_SIGNAL_ADD;
  }
  trial.ring(call);
}

void add_collective(Trial& trial, Call call, size_t offset, const Team& team) {
  const size_t bytes = offset * size_of(call.type);
  add_shifted_collective(trial, call, bytes, bytes, team);
}

void add_shifted_collective(Trial& trial, Call call, size_t dest_offset, size_t source_offset,
                            const Team& team) {
  const size_t n = team.members.size();
  const size_t size = size_of(call.type);
  call.dest = trial.take(dest_count(call, n) * size, dest_offset);
  call.source = trial.take(source_count(call, n) * size, source_offset);
  call.pe = trial.dice().below(n);
  set_operands(trial, call, call.source, team);
  trial.collective(call, team);
}

void add_series(Trial& trial, const Series& series, const Team& team) {
  const size_t n = team.members.size();
  const size_t size = size_of(series.type);
  const size_t room = *std::max_element(series.counts.begin(), series.counts.end()) * n * size;
  Call call{.type = series.type, .source = trial.take(room, series.offset * size)};
  call.dest = series.in_place ? call.source : trial.take(room, 2 * series.offset * size);
  for (const size_t count : series.counts) {
    for (const Op op : series.ops) {
      call.op = op;
      call.count = count;
      call.pe = trial.dice().below(n);
      const size_t source_bytes = source_count(call, n) * size;
      const size_t dest_bytes = dest_count(call, n) * size;
      char* const input = trial.take(source_bytes);
      set_operands(trial, call, input, team);
      copy_on_members(trial, team, call.source, input, source_bytes);
      trial.collective(in_bytes(call), team);
      copy_on_members(trial, team, trial.take(dest_bytes), call.dest, dest_bytes);
    }
  }
}

void add_barrier_rounds(Trial& trial, Op op, int rounds, const Team& team) {
  constexpr size_t kBytes = 40;
  const size_t n = team.members.size();
  char* const boxes[] = {trial.take(kBytes), trial.take(kBytes)};
  for (int round = 0; round < rounds; ++round) {
    Call put{.op = Op::put_nbi, .dest = boxes[round % 2], .source = trial.take(kBytes)};
    put.count = kBytes;
    for (size_t rank = 0; rank < n; ++rank) {
      put.pe = team.members[(rank + round + 1) % n];
      trial.on(team.members[rank], put);
      if (op == Op::team_sync || op == Op::sync_all)
        trial.on(team.members[rank], {.op = Op::quiet});
    }
    trial.collective({.op = op}, team);
    copy_on_members(trial, team, trial.take(kBytes), put.dest, kBytes);
  }
}

void add_sampler(Trial& trial) {
  for (const Op op : {Op::put, Op::get}) {
    add_transfer(trial, {.op = op, .count = 3}, 1, 2);
    add_transfer(trial, {.op = op, .count = 20'011});
    add_transfer(trial, {.op = op, .count = 5'003}, 3, 9);
  }
  add_transfer(trial, {.op = Op::iput, .type = Type::int_, .count = 77, .dest_stride = 3});

  Call put{.op = Op::put_signal, .dest = trial.take(999), .source = trial.take(999), .count = 999};
  put.signal = trial.take_signal();
  put.value = 5;
  put.how = NVSHMEM_SIGNAL_SET;
  trial.ring(put);
  trial.everywhere(
      {.op = Op::signal_wait_until, .signal = put.signal, .value = 5, .how = NVSHMEM_CMP_EQ});
  copy_on_members(trial, Team::world(), trial.take(999), put.dest, 999);

  add_barrier_rounds(trial, Op::barrier_all, 2);
  const size_t large = switch_bytes(nvshmem_n_pes()) / sizeof(float) * 5 / 4 + 1;
  add_series(trial, {.ops = kCollectives, .type = Type::float_, .counts = {37, 200, large}});
}

}  // namespace oneside::testing
