#pragma once

#include <optional>
#include <string>

#include "bootstrap/bootstrap.hpp"
#include "diagnostics/pe_state.hpp"
#include "oneside/primitives/team.hpp"

// What the diagnostics need of the runtime above them. They call it from their own threads, while
// the program goes on.

namespace oneside {

/// A job's GPU.
class GpuView {
 public:
  /// Where this PE's kernels record their waits and faults.
  virtual WaitTable& wait_table() const = 0;
  /// Waits for everything in the context, the program's own kernels too.
  virtual void drain() = 0;

 protected:
  ~GpuView() = default;
};

enum class Memory { host, gpu };

class JobView {
 public:
  virtual int my_pe() const = 0;
  virtual int n_pes() const = 0;
  virtual const Settings& settings() const = 0;
  virtual Bootstrap& bootstrap() = 0;
  /// Whether this is only a forked child's copy of its parent's job.
  virtual bool inherited() const = 0;
  /// The name of the collective call that this PE began last; "" if none.
  virtual const char* last_collective() const = 0;

  /// "allocation 3 + 128" or "static variable flag"; nothing for memory that is not the job's. The
  /// words are alike on PEs that do alike, so they hold no address.
  virtual std::optional<std::string> place_of(const void* address) const = 0;
  /// What is wrong with using these bytes of the heap, if anything.
  virtual std::optional<std::string> range_mistake(const void* address, size_t bytes) const = 0;

  /// One more than the highest number that a team can have.
  virtual int team_capacity() const = 0;
  virtual Members members_or_none(int team) const = 0;
  /// The number that `member` has for the team.
  virtual int number_on(int team, int member) const = 0;
  /// By the team that has or last had this number.
  virtual StepCounts steps_taken(int team) const = 0;
  /// The step that a wait in a collective is at. Its team is negative while the members of a new
  /// one find each other. Nothing if the wait is another job's.
  virtual std::optional<TeamStep> step_of(const WaitInfo& awaited, bool on_gpu) const = 0;

  /// Whether it has a heap yet, and in such memory.
  virtual bool has_heap_in(Memory memory) const = 0;
  /// Whether peers reach the heap through this process's proxy.
  virtual bool serves_peers() const = 0;
  /// Completes this PE's operations. After it, a connection that closes is no failure.
  virtual void prepare_to_exit(const char* call) = 0;

 protected:
  ~JobView() = default;
};

}  // namespace oneside
