// scripts/with-soft-nic, and programs that we did not write.
#include <linux/netlink.h>
#include <sys/socket.h>

#include "endpoint.hpp"
#include "support/shell.hpp"

namespace soft_nic::checks {
namespace {

using oneside::testing::Outcome;
using oneside::testing::shell;
using testing::HasSubstr;

/// On new devices, with none of this program's settings.
Outcome on_soft_nic(const std::string& variables, const std::string& command) {
  return shell("unset LD_PRELOAD ${!SOFT_NIC_@}; " + variables + " with-soft-nic '" +
               test_directory() + "/../..' " + command);
}

TEST(Script, ShowsOnlyItsDevicesAndRemovesThem) {
  const Outcome listed = on_soft_nic("SOFT_NIC_DEVICES=ibp7,ibp8", R"(sh -c '
    echo $SOFT_NIC_DIRECTORY >&2; ls /sys/class/infiniband /dev/infiniband | xargs; exit 7')");
  EXPECT_EQ(listed.status, 7);
  EXPECT_EQ(listed.out, "/dev/infiniband: uverbs0 uverbs1 /sys/class/infiniband: ibp7 ibp8\n");
  const std::string directory = listed.err.substr(0, listed.err.find('\n'));
  EXPECT_THAT(directory, HasSubstr("/soft-nic-"));
  EXPECT_TRUE(eventually([&] {
    ::usleep(10'000);
    return !std::filesystem::exists(directory);
  }));
  EXPECT_EQ(::socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA), -1);

  const Outcome info = on_soft_nic(
      "SOFT_NIC_DEVICES=ibp7,ibp8 SOFT_NIC_DOWN=ibp7 ONESIDE_PREFER=auto", "oneside info");
  EXPECT_EQ(info.status, 0) << info.err;
  EXPECT_THAT(info.out, HasSubstr("ibp8:1"));
}

TEST(Script, HidesTheMachinesDevices) {
  if (shell("unshare -rm mount -t tmpfs none /sys/class").status != 0) {
    GTEST_SKIP() << "needs a mount namespace";
  }
  // A copy of this program's devices plays the machine's.
  const Outcome outcome = shell(R"(unset LD_PRELOAD; unshare -rm bash -ec '
    mount -t tmpfs none /sys/class
    cp -r $SOFT_NIC_DIRECTORY/sys/class/infiniband{,_verbs} /sys/class
    test -d /sys/class/infiniband/ibp0
    unset ${!SOFT_NIC_@}
    SOFT_NIC_DEVICES=0 ONESIDE_PREFER=auto with-soft-nic "$0" sh -ec "ls /sys/class/infiniband; oneside info"' ')" +
                                test_directory() + "/../..'");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("Paths between PEs"));
  EXPECT_THAT(outcome.out, testing::Not(testing::ContainsRegex("(ibp|roce)[01]")));
}

TEST(Script, NamesABadSetting) {
  for (const std::string name : {"DEVICES", "LINK", "GID_INDEX", "ATOMICS", "SEED", "FAIL"}) {
    const Outcome outcome = on_soft_nic("SOFT_NIC_" + name + "=-1", "true");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("SOFT_NIC_" + name + " takes"));
  }
}

/// Runs a server and its client. They listen on all addresses, so they get a network of their own.
Outcome run_both_ends(const std::string& variables, const std::string& program) {
  return on_soft_nic(variables, R"(unshare -rn bash -c '
    ip link set lo up
    ROLE=server "$@" >&2 &
    until ss -ltn | grep -q :18515; do kill -0 $! || exit; sleep 0.01; done
    "$@" 127.0.0.1 || { kill $!; exit 1; }
    wait $!' - )" + program);
}

TEST(Script, RunsPerftestAndThePingPongs) {
  if (shell("command -v ib_write_bw && command -v ibv_rc_pingpong && unshare -rn ip link").status !=
      0) {
    GTEST_SKIP() << "needs perftest, ibverbs-utils and a network namespace";
  }
  const std::string roce = "SOFT_NIC_LINK=roce SOFT_NIC_SEED=1";
  const std::tuple<std::string, std::string, std::string> runs[] = {
      {"", "ib_write_bw -F -n 200", " 65536 +200 "},
      {roce, "ib_read_bw -F -n 200 -x 3", " 65536 +200 "},
      {"", "ib_atomic_bw -F -n 200", " 8 +200 "},
      {"", "ib_write_lat -F -n 20", " 2 +20 "},
      {roce, "ibv_rc_pingpong -n 100 -g 3 --events --chk", "100 iters in"},
      {"", "ibv_ud_pingpong -n 100 --events", "100 iters in"}};
  for (const auto& [variables, program, result] : runs) {
    const Outcome outcome = run_both_ends(variables, program);
    EXPECT_EQ(outcome.status, 0) << program << outcome.err;
    EXPECT_THAT(outcome.out, testing::ContainsRegex(result)) << program;
    EXPECT_THAT(outcome.err, testing::Not(testing::ContainsRegex("invalid data|soft-nic")));
  }
  const Outcome cut_off =
      run_both_ends("SOFT_NIC_DEAD=0 SOFT_NIC_FAULTS_IF=ROLE=server", "ibv_rc_pingpong --events");
  EXPECT_EQ(cut_off.status, 1);
  EXPECT_THAT(cut_off.err, HasSubstr("retry counter exceeded"));
}

}  // namespace
}  // namespace soft_nic::checks
