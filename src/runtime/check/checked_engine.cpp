#include "runtime/check/checked_engine.hpp"

#include "platform/error.hpp"
#include "runtime/check/bounds.hpp"
#include "runtime/check/kernel_checks.hpp"
#include "runtime/job.hpp"

namespace oneside {
namespace {

/// A blocking put that is held back needs a copy of its source, so larger ones never are.
constexpr size_t kMostStagedBytes = 256 * KiB;

}  // namespace

CheckedEngine::CheckedEngine(const Job& job, Engine& real, GpuEngine* gpu)
    : job_(job),
      real_(real),
      team_users_(job.teams().capacity()),
      kernels_(check_kernels(job, gpu)),
      held_(uint64_t{kMaxPes} * job.settings().check_seed + job.my_pe(),
            [this] { kernels_->prepare_own_thread(); }) {}

CheckedEngine::~CheckedEngine() = default;

void CheckedEngine::heap_changed(const void* from) { kernels_->heap_changed(from); }

CheckedEngine::TeamClaim::TeamClaim(CheckedEngine& engine, int team, const char* call)
    : user_(engine.team_users_.at(team)) {
  if (const char* other = nullptr; !user_.compare_exchange_strong(other, call)) {
    fail(Errc::invalid_argument,
         "another thread of this PE is in {} on the same team; give each thread a team of its own",
         other);
  }
}

void CheckedEngine::check(const void* address, size_t bytes) const {
  if (const std::optional<std::string> mistake = range_mistake(job_, address, bytes)) {
    throw Error(Errc::invalid_argument, *mistake);
  }
}

int CheckedEngine::pe_of(const void* address) const {
  std::optional<Job::Copy> copy = job_.copy_at(job_.heap_start(), address);
  if (!copy) copy = job_.copy_at(job_.static_segment().shared, address);
  return copy ? copy->pe : job_.my_pe();
}

void CheckedEngine::put(const Call& call, const Operation& operation, const void* from,
                        size_t bytes, Mode mode, std::function<void(const void*)> send) {
  // A get to this PE looks just like a put to it, and must be done on return.
  const bool can_wait =
      mode == Mode::nbi || (operation.pe != job_.my_pe() && bytes <= kMostStagedBytes);
  if (call.on_stream || !can_wait || !held_.chooses(operation.kind)) {
    held_.make_way_for(operation);
    return send(from);
  }
  if (mode == Mode::nbi) return held_.hold(operation, [=] { send(from); });
  std::vector<char> staged(bytes);
  if (bytes != 0) real_.copy(call, staged.data(), from, bytes, Mode::blocking);
  held_.hold(operation,
             [send = std::move(send), staged = std::move(staged)] { send(staged.data()); });
}

void CheckedEngine::copy(const Call& call, void* to, const void* from, size_t bytes, Mode mode) {
  check(to, bytes);
  check(from, bytes);
  const auto send = [=, this](const void* source) {
    real_.copy(call, to, source, bytes, Mode::blocking);
  };
  // A single word may be a flag.
  const bool is_word = bytes <= sizeof(uint64_t) && mode == Mode::blocking;
  if (pe_of(from) == job_.my_pe() || pe_of(to) != job_.my_pe()) {
    const Operation operation{is_word ? Kind::update : Kind::put, pe_of(to),
                              is_word ? to : nullptr};
    return put(call, operation, from, bytes, mode, send);
  }
  const Operation get{Kind::get, pe_of(from), is_word ? from : nullptr};
  if (mode == Mode::nbi && !call.on_stream && held_.chooses(get.kind)) {
    return held_.hold(get, [=] { send(from); });
  }
  held_.make_way_for(get);
  send(from);
}

void CheckedEngine::copy(const Call& call, const Strided& s) {
  for (const auto& [first, stride] :
       {std::pair<const void*, int64_t>{s.to, s.to_stride}, {s.from, s.from_stride}}) {
    const size_t reach = (s.count - 1) * std::abs(stride) * s.width;
    check(static_cast<const char*>(first) - (stride < 0 ? reach : 0), reach + s.width);
    held_.make_way_for({Kind::put, pe_of(first)});
  }
  real_.copy(call, s);
}

void CheckedEngine::put_with_signal(const Call& call, void* to, const void* from, size_t bytes,
                                    const Signal& signal, Mode mode) {
  check(to, bytes);
  check(from, bytes);
  check(signal.word, sizeof signal.value);
  put(call, {Kind::signalled_put, pe_of(signal.word)}, from, bytes, mode,
      [=, this](const void* source) {
        real_.put_with_signal(call, to, source, bytes, signal, Mode::blocking);
      });
}

uint64_t CheckedEngine::atomic(const Call& call, const Atomic& atomic, void* word) {
  check(word, atomic.width);
  const Operation operation{atomic.op == AtomicOp::fetch ? Kind::get : Kind::update, pe_of(word),
                            word};
  if (atomic.op != AtomicOp::set) {
    held_.make_way_for(operation);
    return real_.atomic(call, atomic, word);
  }
  put(call, operation, nullptr, 0, Mode::blocking,
      [=, this](const void*) { real_.atomic(call, atomic, word); });
  return 0;
}

uint64_t CheckedEngine::query(const Call& call, Query query, const WaitSet& set, size_t* indices) {
  check(set.words, set.count * set.width);
  // What a peer answers to is better not kept from it while this PE has nothing else to do.
  if (query >= Query::wait_word && !call.on_stream) held_.complete_puts();
  return real_.query(call, query, set, indices);
}

void CheckedEngine::fence(const Call& call) {
  // A store through a pointer to a peer is out of sight, and must not overtake either.
  job_.has_lent_pointers() ? held_.complete_puts() : held_.fence();
  real_.fence(call);
}

void CheckedEngine::quiet(const Call& call) {
  held_.complete_all();
  kernels_->flush_delayed(call);
  real_.quiet(call);
}

void CheckedEngine::collective(const Call& call, int team, const Collective& collective) {
  if (collective.moves_data()) {
    const Members members = job_.teams().members(team);
    check(collective.dest.local, collective.dest_bytes(members.size));
    if (collective.kind != CollectiveKind::broadcast || collective.root == members.rank) {
      check(collective.source.local, collective.source_bytes(members.size));
    }
  }
  const TeamClaim claim(*this, team, call.name);
  real_.collective(call, team, collective);
}

}  // namespace oneside
