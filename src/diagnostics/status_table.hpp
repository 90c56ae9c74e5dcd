#pragma once

#include <optional>
#include <vector>

#include "diagnostics/pe_state.hpp"

namespace oneside {

/// Why a job ends.
struct AbortReason {
  int status;
  bool explained;  ///< By a PE. Otherwise `oneside run` knows more, and says it.
  int author;      ///< The PE that found it.

  /// As one word, which is never 0.
  uint32_t pack() const;
  static AbortReason unpack(uint32_t word);
};

/// All that a status table has on one PE, for the status table of another node.
struct StatusUpdate {
  int pe;
  uint32_t exit_status;
  Clock::time_point sent;  ///< Like the times in `state`, by the sender's clock.
  PeState state;
  FinalSteps final_steps;
};

/// Shared memory where each PE of a job posts its state, for the others and for `oneside inspect`.
/// Each node has one, with copies of what the PEs elsewhere have posted.
/// No method waits for another process, which may be stopped or dead. This is only a view.
class StatusTable {
 public:
  /// The name of the memory file, as /proc shows it.
  static constexpr const char* kLabel = "oneside-status-table";
  static size_t slot_bytes();

  /// Makes a new job's zeros its status table, on each PE.
  StatusTable(char* memory, int my_pe, int n_pes);
  /// Nothing unless `memory` holds a status table of this version.
  static std::optional<StatusTable> of_running_job(std::span<char> memory);

  int my_pe() const { return my_pe_; }
  int n_pes() const { return n_pes_; }

  /// From now on the PE counts as gone once the calling thread is, however that comes about.
  void arrive();
  /// By the same thread.
  void depart(PeLiveness liveness);
  void mark_halted();
  /// The process has called exit().
  void note_exit(int status);
  std::optional<int> own_exit_status() const;
  bool has_called_exit(int pe) const;
  void post(const WaitSnapshot& snapshot);
  void post_final_steps(const FinalSteps& steps);

  /// Finds out whether `pe` has gone, which state_of() then shows to all.
  PeLiveness probe(int pe);
  /// Whether a PE has gone without finalizing.
  bool anyone_gone() const;
  PeLiveness liveness(int pe) const;
  PeState state_of(int pe) const;
  std::vector<PeState> all_states() const;

  /// Nothing if the PE has not exited, or the team is beyond those that are recorded.
  std::optional<StepCounts> final_steps(int pe, int team) const;

  void place_elsewhere(int pe, std::string_view host);
  bool is_elsewhere(int pe) const;
  /// Changes when the PE comes, calls exit() or goes.
  uint32_t lifecycle_of(int pe) const;
  StatusUpdate copy_out(int pe) const;
  /// For one caller at a time. False, and nothing changes, unless the PE is on another node.
  bool copy_in(StatusUpdate update);
  /// The PE's process is over. That changes nothing if it had finalized.
  void mark_gone(int pe);

  /// The first abort reason stands. Returns whether this is it.
  bool set_abort_reason(AbortReason reason);
  std::optional<AbortReason> abort_reason() const;
  /// True for one caller only, and only if no report has been made since `wait_began`.
  bool claim_report(Clock::time_point wait_began);
  /// Whether the caller is to read every PE's state and abort the job. In a large job that takes
  /// too long for all to do. If the job is still there a little later, it is another's turn.
  bool claim_last_word();

 private:
  struct Slot;
  StatusTable(char* memory, int n_pes) : memory_(memory), my_pe_(-1), n_pes_(n_pes) {}
  Slot& slot(int pe) const;
  void post_for(int pe, const WaitSnapshot& snapshot);

  char* memory_;
  int my_pe_;
  int n_pes_;
};

}  // namespace oneside
