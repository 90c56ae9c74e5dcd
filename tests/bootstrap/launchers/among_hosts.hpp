#pragma once

#include <fstream>

#include "bootstrap/launchers/starting_test.hpp"

namespace oneside::testing {

/// `spread "HOST..." PROGRAM...` starts a PE on each host named, with torchrun's variables and no
/// launcher, and prints their statuses in order. Each leaves its process's number in pid<PE>.
inline constexpr const char* kSpread = R"sh(
  spread() {
    local pe hosts=($1) pids=()
    for pe in "${!hosts[@]}"; do
      MASTER_ADDR=${hosts[0]} MASTER_PORT=29500 RANK=$pe WORLD_SIZE=${WORLD_SIZE:-${#hosts[@]}} \
        LOCAL_WORLD_SIZE=1 on_host "${hosts[pe]}" "${@:2}" &
      pids+=($!)
      echo $! >pid$pe
    done
    for pe in "${pids[@]}"; do
      wait "$pe"
      echo "status $?"
    done 2>/dev/null
  }
  now() { date +%s%3N; }
)sh";

/// Jobs on hosts that are network namespaces; see with_hosts.sh.
class AmongHosts : public Starting {
 protected:
  void SetUp() override {
    if (!WITH_UCX) GTEST_SKIP() << "this build has no UCX";
    if (shell("with_hosts 0 true").status == 77) {
      GTEST_SKIP() << "network namespaces cannot be made here";
    }
  }

  /// The command that runs `script` among that many hosts.
  std::string among(int hosts, const std::string& script) const {
    std::ofstream(directory() / "script") << kScriptFunctions << kSpread << script;
    return "with_hosts " + std::to_string(hosts) + " bash script";
  }
};

}  // namespace oneside::testing
