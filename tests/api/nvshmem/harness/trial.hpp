#pragma once

#include <functional>
#include <list>
#include <string>
#include <vector>

#include "api/nvshmem/harness/catalog.hpp"
#include "api/nvshmem/harness/memory.hpp"
#include "api/nvshmem/harness/model.hpp"
#include "api/nvshmem/harness/run.hpp"

namespace oneside::testing {

struct Team {
  nvshmem_team_t handle;     ///< Used only on members.
  std::vector<int> members;  ///< In the team's order, as PEs of the job.

  static Team world();
};

/// A program for the whole job, run by the library and by the model.
///
/// Every PE writes down the same program, all PEs' calls in an order in which they could happen.
/// check() then makes this PE's share of them for real, and compares every byte of the trial's
/// memory, used or not, and every returned value with the model. The program must be free of races.
class Trial {
 public:
  Trial();

  /// `bytes` of noise that differs from PE to PE, `offset` past a 16-byte boundary, between guards.
  char* take(size_t bytes, size_t offset = 0, Memory memory = Memory::symmetric);
  /// A signal that starts at 0.
  char* take_signal();

  /// Has the trial watch a block that the test allocated; unless `zeroed`, it is filled with noise.
  void adopt(char* base, size_t bytes, bool zeroed = false);
  void forget(const char* base);

  /// What `pe` holds at `address` when the next check() starts. No call may have written there.
  void set(int pe, char* address, const Bytes& contents);
  void set_everywhere(char* address, const Bytes& contents);
  /// The element that `pe` would hold after the calls so far.
  uint64_t peek(int pe, Type type, const char* address);

  void on(int pe, const Call& call);
  /// Every PE makes the call, aimed at the PE `distance` further round the ring.
  void ring(Call call, int distance = 1);
  /// Every PE makes the call, aimed at itself if at any.
  void everywhere(const Call& call) { ring(call, 0); }
  void collective(Call call, const Team& team = Team::world());
  void barrier() { collective({.op = Op::barrier_all}); }

  /// Writes `calls` down once and has the model make them `times` times, as several workers or a
  /// replayed graph will. What they return is not checked.
  void repeat(int times, const std::function<void()>& calls);

  /// Collective. Gives the first differences, or nothing. The trial can then be carried on.
  std::string check(const RunConfig& config);

  Dice& dice() { return dice_; }

 private:
  struct Region {
    char* base;
    Bytes start;  ///< This PE's contents before the calls.
    bool uploaded;
  };
  struct Pool {
    char* next = nullptr;
    size_t room = 0;
  };
  struct Step {
    int pe;
    Call call;
  };

  void add_to_model(char* base, size_t bytes, bool zeroed);
  void record(int pe, const Call& call, uint64_t result);
  std::string compare_results(Form form, const std::vector<uint64_t>& results) const;
  std::string compare_memory(Form form, const Region& region);
  std::string blame(Form form, const char* address) const;

  int me_;
  int n_pes_;
  Dice dice_{1};
  Model model_;
  std::vector<Buffer> buffers_;
  std::list<Region> regions_;
  std::map<Memory, Pool> pools_;
  std::vector<Call> calls_;
  std::vector<uint64_t> expected_;
  std::vector<Step> nearby_;  ///< Calls by or to this PE.
  bool recording_ = true;
  bool repeated_ = false;
};

}  // namespace oneside::testing
