#pragma once

#include <string>
#include <vector>

#include "bench/job.hpp"
#include "platform/units.hpp"
#include "selftest/step.hpp"

namespace oneside::selftest {

/// The symmetric memory of all trials. Making it is collective.
class Arena {
 public:
  static constexpr size_t kSourceBytes = 4 * MiB;
  /// From here on the source holds floats, whose sums are exact in any order.
  static constexpr size_t kTermsOffset = 2 * MiB;
  static constexpr size_t kWorkBytes = 16 * MiB;
  static constexpr size_t kMostSteps = 4096;

  explicit Arena(const bench::Job& job);

  /// What PE `pe` has in its source, which no trial changes. No byte before the floats is zero.
  static std::string pattern(int pe, size_t offset, size_t bytes);

  const bench::Job& job() const { return job_; }
  const char* source() const { return memory_.get(); }
  char* work() const { return memory_.get() + kSourceBytes; }
  Step* steps() const { return reinterpret_cast<Step*>(work() + kWorkBytes); }

 private:
  const bench::Job& job_;
  bench::Symmetric memory_;
};

/// One PE's part in one run of a litmus test: its steps, and what its memory must then hold. Every
/// PE takes the same memory from it.
class Trial {
 public:
  Trial(const Arena& arena, Caller caller) : arena_(arena), caller_(caller) {}

  int pe() const { return arena_.job().pe(); }
  int n_pes() const { return arena_.job().n_pes(); }
  bool on_gpu() const { return arena_.job().on_gpu(); }
  Caller caller() const { return caller_; }
  const char* source(size_t offset) const { return arena_.source() + offset; }

  /// It starts as zeros.
  char* take(size_t bytes);
  uint64_t* take_word() { return reinterpret_cast<uint64_t*>(take(sizeof(uint64_t))); }

  /// These do nothing unless this PE is `pe`.
  void add(int pe, const Step& step);
  /// For the end of the trial. `what` names the bytes, as in "the data of a put".
  void expect(int pe, const char* place, std::string wanted, std::string what);
  /// For the moment after the steps so far. It looks at both ends of the bytes.
  void expect_now(int pe, const char* place, const std::string& wanted, const std::string& what);
  /// That the words at `place` rise.
  void expect_rising(int pe, const char* place, size_t count, std::string what);

  struct Outcome {
    std::string mistake;  ///< The first that this PE has found, if any.
    Seconds time;         ///< Of its steps.
  };
  /// Collective.
  Outcome run() const;

 private:
  struct Expectation {
    const char* place;
    std::string wanted;
    std::string what;
    bool is_rising = false;  ///< `wanted` then gives only the size.
  };

  void perform() const;
  std::string find_mistake() const;

  const Arena& arena_;
  Caller caller_;
  size_t taken_ = 0;
  std::vector<Step> steps_;
  std::vector<Expectation> expectations_;
};

/// Every PE's `mine`. The bytes go by the bootstrap, and so by none of the paths under test.
std::vector<std::string> exchange(const std::string& mine);

}  // namespace oneside::selftest
