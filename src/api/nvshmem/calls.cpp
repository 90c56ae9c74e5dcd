#include "api/nvshmem/calls.hpp"

namespace oneside::nvshmem {
namespace {

Signal signal_to(const Job& job, uint64_t* word, uint64_t value, int op, int pe) {
  if (op != NVSHMEM_SIGNAL_SET && op != NVSHMEM_SIGNAL_ADD) {
    fail(Errc::invalid_argument,
         "{} is no signal operation; pass NVSHMEM_SIGNAL_SET or NVSHMEM_SIGNAL_ADD", op);
  }
  return {job.remote_word(word, sizeof *word, pe), value, op == NVSHMEM_SIGNAL_ADD};
}

void check_local(const void* buffer, size_t bytes) {
  if (buffer == nullptr && bytes != 0)
    fail(Errc::invalid_argument, "the local buffer is NULL; pass {} bytes", bytes);
}

}  // namespace

constinit TracedSession session("nvshmem_init");

void put(const Call& call, void* dest, const void* source, size_t count, size_t width, int pe,
         Mode mode) noexcept {
  session.run(call.name, [&](Job& job) {
    const size_t bytes = total_bytes(count, width);
    void* const to = job.remote(dest, bytes, pe);
    check_local(source, bytes);
    if (bytes != 0) job.engine().copy(call, to, source, bytes, mode);
  });
}

void get(const Call& call, void* dest, const void* source, size_t count, size_t width, int pe,
         Mode mode) noexcept {
  session.run(call.name, [&](Job& job) {
    const size_t bytes = total_bytes(count, width);
    const void* const from = job.remote(source, bytes, pe);
    check_local(dest, bytes);
    if (bytes != 0) job.engine().copy(call, dest, from, bytes, mode);
  });
}

void put_strided(const Call& call, Strided strided, int pe) noexcept {
  session.run(call.name, [&](Job& job) {
    strided.to =
        job.remote_strided(strided.to, strided.to_stride, strided.count, strided.width, pe);
    check_local(strided.from, strided.count * strided.width);
    if (strided.count != 0) job.engine().copy(call, strided);
  });
}

void get_strided(const Call& call, Strided strided, int pe) noexcept {
  session.run(call.name, [&](Job& job) {
    strided.from =
        job.remote_strided(strided.from, strided.from_stride, strided.count, strided.width, pe);
    check_local(strided.to, strided.count * strided.width);
    if (strided.count != 0) job.engine().copy(call, strided);
  });
}

void put_signal(const Call& call, void* dest, const void* source, size_t count, size_t width,
                uint64_t* word, uint64_t value, int op, int pe, Mode mode) noexcept {
  session.run(call.name, [&](Job& job) {
    const size_t bytes = total_bytes(count, width);
    void* const to = job.remote(dest, bytes, pe);
    const Signal signal = signal_to(job, word, value, op, pe);
    check_local(source, bytes);
    job.engine().put_with_signal(call, to, source, bytes, signal, mode);
  });
}

void signal_op(const Call& call, uint64_t* word, uint64_t value, int op, int pe) noexcept {
  session.run(call.name, [&](Job& job) {
    const Signal signal = signal_to(job, word, value, op, pe);
    job.engine().update(call, {signal.add ? AtomicOp::add : AtomicOp::set, sizeof *word, value},
                        signal.word);
  });
}

uint64_t signal_fetch(const Call& call, const uint64_t* word) noexcept {
  return atomic(call, {AtomicOp::fetch, sizeof *word}, word, my_pe(call));
}

uint64_t atomic(const Call& call, const Atomic& operation, const void* word, int pe,
                bool fetches) noexcept {
  return session.run(call.name, [&](Job& job) -> uint64_t {
    void* const theirs = job.remote_word(word, operation.width, pe);
    if (fetches || job.is_mapped(pe)) return job.engine().atomic(call, operation, theirs);
    job.engine().update(call, operation, theirs);
    return 0;
  });
}

bool atomics_are_emulated(const Call& /*call*/) noexcept {
  return session.job() != nullptr && session.job()->atomics_are_emulated();
}

void fence(const Call& call) noexcept {
  session.run(call.name, [&](Job& job) {
    if (job.bound()) job.engine().fence(call);
  });
}

void quiet(const Call& call) noexcept {
  session.run(call.name, [&](Job& job) {
    if (job.bound()) job.engine().quiet(call);
  });
}

Compare comparison(const Call& call, int cmp) noexcept {
  return session.look_up(call.name, [&](Job&) {
    if (cmp < NVSHMEM_CMP_EQ || cmp > NVSHMEM_CMP_GE) {
      fail(Errc::invalid_argument,
           "{} is no comparison; pass one of NVSHMEM_CMP_EQ to NVSHMEM_CMP_GE", cmp);
    }
    return static_cast<Compare>(cmp);
  });
}

uint64_t wait_or_test(const Call& call, Query query, WaitSet set, size_t* indices) noexcept {
  return session.run(call.name, [&](Job& job) {
    set.call = call.name;
    if (set.count == 0) return oneside::wait_or_test(query, set, indices);
    job.remote_word(set.words, set.width, job.my_pe());
    job.locate(set.words, total_bytes(set.count, set.width));
    return job.engine().query(call, query, set, indices);
  });
}

int collective(const Call& call, nvshmem_team_t team, Job::Request request, size_t count) noexcept {
  session.run(call.name, [&](Job& job) {
    request.bytes = total_bytes(count, request.bytes);
    job.collective(call, team, request);
  });
  return NVSHMEMX_SUCCESS;
}

// Programs print these two after finalize.

int my_pe(const Call& call) noexcept {
  if (const auto former = session.former_place()) return former->pe;
  return session.look_up(call.name, [](Job& job) { return job.my_pe(); });
}

int n_pes(const Call& call) noexcept {
  if (const auto former = session.former_place()) return former->n_pes;
  return session.look_up(call.name, [](Job& job) { return job.n_pes(); });
}

Members members_or_none(const Call& call, nvshmem_team_t team) noexcept {
  return session.look_up(call.name, [&](Job& job) { return job.teams().members_or_none(team); });
}

void* pointer_to(const Call& call, const void* address, int pe) noexcept {
  return session.look_up(call.name, [&](Job& job) { return job.pointer_to(address, pe); });
}

void exit_job(const Call& call, int status) noexcept {
  global_exit(session.job(), call.name, status);
}

}  // namespace oneside::nvshmem
