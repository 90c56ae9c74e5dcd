#include "runtime/check/checked_engine.hpp"

#include "platform/error.hpp"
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
  if (const std::optional<std::string> mistake = job_.range_mistake(address, bytes)) {
    throw Error(Errc::invalid_argument, *mistake);
  }
}

void CheckedEngine::send_or_hold(const Call& call, const Operation& operation, const void* from,
                                 size_t bytes, Mode mode, std::function<void(const void*)> send) {
  // A PE may read its own blocking put back with a load.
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

// A single word may be a flag.

void CheckedEngine::put(const Call& call, Remote to, const void* from, size_t bytes, Mode mode) {
  check(to.local, bytes);
  check(from, bytes);
  const bool is_word = bytes <= sizeof(uint64_t) && mode == Mode::blocking;
  send_or_hold(
      call, {is_word ? Kind::update : Kind::put, to.pe, is_word ? to.local : nullptr}, from, bytes,
      mode, [=, this](const void* source) { real_.put(call, to, source, bytes, Mode::blocking); });
}

void CheckedEngine::get(const Call& call, void* to, Remote from, size_t bytes, Mode mode) {
  check(to, bytes);
  check(from.local, bytes);
  const bool is_word = bytes <= sizeof(uint64_t) && mode == Mode::blocking;
  const Operation operation{Kind::get, from.pe, is_word ? from.local : nullptr};
  const auto fetch = [=, this] { real_.get(call, to, from, bytes, Mode::blocking); };
  if (mode == Mode::nbi && !call.on_stream && held_.chooses(operation.kind))
    return held_.hold(operation, fetch);
  held_.make_way_for(operation);
  fetch();
}

void CheckedEngine::prepare_strided(const Strided& s, int pe) {
  for (const auto& [first, stride] :
       {std::pair<const void*, int64_t>{s.to, s.to_stride}, {s.from, s.from_stride}}) {
    const size_t reach = (s.count - 1) * std::abs(stride) * s.width;
    check(static_cast<const char*>(first) - (stride < 0 ? reach : 0), reach + s.width);
  }
  held_.make_way_for({Kind::put, pe});
  held_.make_way_for({Kind::put, job_.my_pe()});
}

void CheckedEngine::put_strided(const Call& call, Remote to, Strided strided) {
  strided.to = to.local;
  prepare_strided(strided, to.pe);
  real_.put_strided(call, to, strided);
}

void CheckedEngine::get_strided(const Call& call, Strided strided, Remote from) {
  strided.from = from.local;
  prepare_strided(strided, from.pe);
  real_.get_strided(call, strided, from);
}

void CheckedEngine::put_signal(const Call& call, Remote to, const void* from, size_t bytes,
                               const RemoteSignal& signal, Mode mode) {
  check(to.local, bytes);
  check(from, bytes);
  check(signal.word.local, sizeof signal.value);
  send_or_hold(call, {Kind::signalled_put, to.pe}, from, bytes, mode,
               [=, this](const void* source) {
                 real_.put_signal(call, to, source, bytes, signal, Mode::blocking);
               });
}

uint64_t CheckedEngine::atomic(const Call& call, const Atomic& atomic, Remote word) {
  check(word.local, atomic.width);
  const Operation operation{atomic.op == AtomicOp::fetch ? Kind::get : Kind::update, word.pe,
                            word.local};
  if (atomic.op != AtomicOp::set) {
    held_.make_way_for(operation);
    return real_.atomic(call, atomic, word);
  }
  send_or_hold(call, operation, nullptr, 0, Mode::blocking,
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
