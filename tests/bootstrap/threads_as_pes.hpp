#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <future>

#include "bootstrap/bootstrap.hpp"

namespace oneside::testing {

using namespace std::chrono_literals;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::StartsWith;

inline constexpr Seconds kLongEnough = 60s;

/// The text of the Error that `work` throws; empty if it throws none.
inline std::string error_of(const std::function<void()>& work) {
  try {
    work();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

/// The PEs of a bootstrap, each on a thread.
class Pes {
 public:
  using Work = std::function<void(Bootstrap&)>;

  explicit Pes(JobCredentials shared = JobCredentials::random()) : credentials(shared) {}

  void start(int pe, int n_pes, const Work& work = {}, Seconds timeout = kLongEnough) {
    start_on(std::nullopt, pe, n_pes, work, timeout);
  }

  void start_on(const std::optional<RendezvousConfig>& node, int pe, int n_pes,
                const Work& work = {}, Seconds timeout = kLongEnough) {
    errors_.push_back(std::async(std::launch::async, error_of, [=, this] {
      Bootstrap bootstrap({pe, n_pes, credentials, 0, "the test", {}, node}, timeout);
      if (work) work(bootstrap);
    }));
  }

  void start_all(int n_pes, const Work& work) {
    for (int pe = 0; pe < n_pes; ++pe) start(pe, n_pes, work);
  }

  /// Waits for them all, and gives their errors in the order that they were started.
  std::vector<std::string> errors() {
    std::vector<std::string> texts;
    for (auto& error : std::exchange(errors_, {})) texts.push_back(error.get());
    return texts;
  }

  const JobCredentials credentials;

 private:
  std::vector<std::future<std::string>> errors_;
};

inline void check_numbers(Bootstrap& bootstrap) {
  const std::vector<int> all = bootstrap.allgather(10 * bootstrap.pe());
  ASSERT_EQ(all.size(), bootstrap.n_pes());
  for (int pe = 0; pe < bootstrap.n_pes(); ++pe) EXPECT_EQ(all[pe], 10 * pe);
  EXPECT_EQ(bootstrap.allreduce(2 * bootstrap.pe() + 1, std::plus()),
            bootstrap.n_pes() * bootstrap.n_pes());
  EXPECT_EQ(bootstrap.least(-bootstrap.pe()), 1 - bootstrap.n_pes());
  EXPECT_EQ(bootstrap.most(bootstrap.pe()), bootstrap.n_pes() - 1);
}

}  // namespace oneside::testing
