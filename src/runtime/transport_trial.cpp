#include "runtime/transport_trial.hpp"

#include <numeric>

#include "diagnostics/threads.hpp"
#include "heap/agreement.hpp"
#include "platform/deadline.hpp"

namespace oneside {
namespace {

/// A PE's memory in the trial. Each of the arrays is enough for several NICs to share.
struct TrialMemory {
  using Words = std::array<uint64_t, 256 * KiB / sizeof(uint64_t)>;

  Words source;
  Words written;  ///< By the PE before.
  Words fetched;  ///< From the next.
  uint64_t small;
  uint64_t counter;
};

uint64_t trial_mark(int pe) { return (pe + 1ULL) * 0x9e3779b97f4a7c15; }

bool is_from(const TrialMemory::Words& words, int pe) {
  return std::ranges::all_of(
      words, [next = trial_mark(pe)](uint64_t word) mutable { return word == next++; });
}

/// So that most PEs' neighbours are on another node, and there on the same rail.
int trial_stride(const Bootstrap& bootstrap) {
  for (int pe = 1; pe < bootstrap.n_pes(); ++pe) {
    if (bootstrap.node_of(pe) != bootstrap.node_of(0)) return pe;
  }
  return 1;
}

class TransportTrial final : network::Transport::Listener {
 public:
  TransportTrial(network::Transport& transport, const char* name,
                 const network::TransportConfig& config, int stride, char* gpu_scratch)
      : transport_(transport),
        name_(name),
        config_(config),
        copies_(config.memory.copies()),
        next_((config.my_pe + stride) % config.n_pes),
        previous_((config.my_pe + config.n_pes - stride) % config.n_pes) {
    if (copies_ != nullptr) {
      pinned_ = copies_->allocate_pinned(sizeof(TrialMemory));
    } else {
      mapped_ =
          Mapping(create_memory_file("oneside-trial", sizeof(TrialMemory)), sizeof(TrialMemory));
    }
    seen_ = new (copies_ != nullptr ? pinned_.get() : mapped_.data()) TrialMemory{};
    std::iota(seen_->source.begin(), seen_->source.end(), trial_mark(config.my_pe));
    seen_->counter = trial_mark(config.my_pe);
    memory_ = {copies_ != nullptr ? gpu_scratch : mapped_.data(), sizeof(TrialMemory)};
    config.memory.set_segment(network::Segment::trial, memory_);
    config.memory.exposed().add(memory_);
  }
  TransportTrial(const TransportTrial&) = delete;
  TransportTrial& operator=(const TransportTrial&) = delete;
  ~TransportTrial() {
    config_.memory.exposed().remove(memory_.begin);
    config_.memory.set_segment(network::Segment::trial, {});
  }

  network::Blob register_memory() {
    registration_ = transport_.register_memory(memory_, true);
    transport_.attach(*registration_);
    return registration_->remote_key();
  }

  // These four are for threads of the library's own.

  void fill() {
    if (copies_ == nullptr) return;
    copies_->attach_thread();
    copies_->copy_to_gpu(memory_.begin, pinned_.get(), memory_.bytes);
    copies_->finish();
  }

  void run() {
    using network::Done;
    constexpr auto kChannel = network::Channel::program;
    constexpr size_t kBytes = sizeof(TrialMemory::Words);
    if (copies_ != nullptr) copies_->attach_thread();
    deadline_ = Deadline::within(config_.settings.peer_timeout);
    const uint64_t mark = trial_mark(config_.my_pe);
    perform("a put", [&](const Done& done) {
      transport_.put(kChannel, there(offsetof(TrialMemory, written)), {here(0), kBytes}, done);
      transport_.put(kChannel, there(offsetof(TrialMemory, small)),
                     network::Payload::copy_of(&mark, sizeof mark), done);
      transport_.flush(kChannel, done);
    });
    perform("a get", [&](const Done& done) {
      transport_.get(kChannel, here(offsetof(TrialMemory, fetched)), there(0), kBytes, done);
    });
    // A GPU's atomics are messages for its own kernel to apply.
    if (copies_ == nullptr) {
      perform("an atomic", [&](const Done& done) {
        transport_.atomic(kChannel, {AtomicOp::add, sizeof mark, mark},
                          there(offsetof(TrialMemory, counter)), done, &counter_before_);
      });
    }
    perform("a message", [&](const Done& done) {
      transport_.send(kChannel, next_, {0, mark, {}}, done);
    });
    wait("a message from", previous_, [&] { return subject_.has_value(); });
    check();
  }

  /// The PE before may need this one until all have finished.
  void serve(const std::atomic<bool>& over) {
    while (!over) turn();
  }

  void end() {
    transport_.detach(*registration_);
    while (registration_->is_in_use() && !deadline_.passed()) turn();
  }

 private:
  network::Location here(size_t offset) const {
    return {memory_.begin + offset, copies_ != nullptr};
  }
  network::RemoteAddress there(size_t offset) const {
    return {next_, segment_offset(network::Segment::trial, offset)};
  }

  void turn() {
    if (!transport_.progress(*this)) std::this_thread::sleep_for(std::chrono::microseconds(20));
  }

  template <class Start>
  void perform(const char* what, Start start) {
    const auto over = std::make_shared<bool>(false);
    start(network::when_done([over] { *over = true; }));
    wait(fmt::format("{} to", what), next_, [&] { return *over; });
  }

  template <class IsOver>
  void wait(const std::string& what, int pe, IsOver is_over) {
    while (!is_over() && lost_.empty()) {
      if (deadline_.passed()) {
        refuse(fmt::format("{} PE {} took over {:g} s; run `oneside doctor` on both nodes", what,
                           pe, config_.settings.peer_timeout.count()));
      }
      turn();
    }
    if (!lost_.empty()) refuse(lost_);
  }

  void check() {
    if (copies_ != nullptr) {
      if (config_.gpu_direct) copies_->flush_nic_writes();
      copies_->copy_from_gpu(pinned_.get(), memory_.begin, memory_.bytes);
      copies_->finish();
    }
    const auto expect = [&](bool is_right, const char* what, int pe) {
      if (!is_right) refuse(fmt::format("{} PE {} went wrong; run `oneside doctor`", what, pe));
    };
    const uint64_t mark = trial_mark(previous_);
    expect(is_from(seen_->written, previous_) && seen_->small == mark, "a put from", previous_);
    expect(is_from(seen_->fetched, next_), "a get from", next_);
    expect(subject_ == mark, "a message from", previous_);
    if (copies_ != nullptr) return;
    expect(counter_before_ == trial_mark(next_), "an atomic on", next_);
    expect(seen_->counter == trial_mark(config_.my_pe) + mark, "an atomic from", previous_);
  }

  [[noreturn]] void refuse(const std::string& why) const {
    const std::string& nic = config_.devices.nic;
    fail(Errc::system, "{} failed its trial on PE {}{}{}: {}", name_, config_.my_pe,
         nic.empty() ? "" : ", " + nic, copies_ != nullptr ? ", with GPU memory" : "", why);
  }

  void received(int /*pe*/, network::Message message) override { subject_ = message.subject; }
  void lost(int pe, const std::string& why) override {
    if (lost_.empty()) lost_ = fmt::format("for PE {}, {}", pe, why);
  }

  network::Transport& transport_;
  const char* name_;
  const network::TransportConfig& config_;
  network::GpuCopyQueue* copies_;
  int next_;
  int previous_;
  Mapping mapped_;
  std::shared_ptr<char> pinned_;
  TrialMemory* seen_;  ///< The memory itself, or the host's copy of a GPU's.
  network::Extent memory_;
  std::unique_ptr<network::Registration> registration_;
  Deadline deadline_;
  uint64_t counter_before_ = 0;
  std::optional<uint64_t> subject_;
  std::string lost_;
};

/// Runs the trial on a thread, which serves the neighbour while this one agrees on the outcome.
void run_trial(Bootstrap& bootstrap, TransportTrial& trial) {
  std::promise<void> finished;
  std::future<void> outcome = finished.get_future();
  std::atomic<bool> over = false;
  std::future<void> service = start_background_task([&] {
    try {
      trial.run();
      finished.set_value();
    } catch (...) {
      finished.set_exception(std::current_exception());
    }
    trial.serve(over);
    trial.end();
  });
  try {
    all_or_none(bootstrap, [&] { outcome.get(); });
  } catch (...) {
    over = true;
    service.wait();
    throw;
  }
  over = true;
  // This also keeps a quick PE's first real message from the trial's listener.
  all_or_none(bootstrap, [&] { service.get(); });
}

}  // namespace

bool prove_transport(Bootstrap& bootstrap, network::Transport& transport, const char* name,
                     const network::TransportConfig& config, char* gpu_scratch) {
  std::optional<TransportTrial> trial;
  try {
    network::Blob key;
    all_or_none(bootstrap, [&] {
      key = trial.emplace(transport, name, config, trial_stride(bootstrap), gpu_scratch)
                .register_memory();
      start_background_task([&] { trial->fill(); }).get();
    });
    transport.add_remote_keys(segment_offset(network::Segment::trial, 0),
                              bootstrap.allgather_blobs(key));
    run_trial(bootstrap, *trial);
    return !key.empty();
  } catch (...) {
    transport.close();
    throw;
  }
}

}  // namespace oneside
