#include "bootstrap/launchers/among_hosts.hpp"

// Where a job listens when nothing has been chosen for it.

namespace oneside::testing {
namespace {

/// h1 and h2 get a second network, 10.9.0.x on aside0, which UCX would use. `$ports` prints the
/// addresses at which its host listens.
constexpr const char* kTwoNetworks = R"sh(
  unset UCX_NET_DEVICES
  ip -netns h1 link add aside0 type veth peer name aside0 netns h2
  for n in 1 2; do
    ip -netns h$n address add 10.9.0.$n/24 dev aside0; ip -netns h$n link set aside0 up
  done
  for n in 1 2; do until ip -netns h$n link show aside0 | grep -q 'state UP'; do sleep 0.05; done; done
  export ports='ss --no-header --listening --numeric --tcp --udp | grep -o "[^ ]*:[0-9]\+ " | cut -d: -f1 | sort -u'
  await_listener() { until on_host $1 sh -c "$ports" | grep -q .; do sleep 0.02; done; }
)sh";

class Listeners : public AmongHosts {
 protected:
  Outcome on_two_networks(const std::string& script) const {
    return start(among(2, kTwoNetworks + script));
  }
};

TEST_F(Listeners, OfAJobOnOneNodeAreOnLoopback) {
  const Outcome job =
      on_two_networks(R"(on_host h1 oneside run -n 2 --network network_pe run "$ports")");
  EXPECT_EQ(job.out, "127.0.0.1\n") << job.err;
}

TEST_F(Listeners, OfAJobOnSeveralAreOnTheBootstrapInterfaces) {
  const Outcome job = on_two_networks(R"(
    spread 'h1 h2' network_pe run "$ports; on_host h2 sh -c '$ports'"
    spread 'h1 h2' env MASTER_ADDR=10.9.0.1 network_pe run "$ports; on_host h2 sh -c '$ports'")");
  EXPECT_EQ(job.out,
            "10.0.0.1\n10.0.0.2\nstatus 0\nstatus 0\n10.9.0.1\n10.9.0.2\nstatus 0\nstatus 0\n")
      << job.err;
}

TEST_F(Listeners, UnderTorchrunTheRootWaitsOnlyAtMasterAddr) {
  const Outcome job = on_two_networks(R"(
    export MASTER_ADDR=10.9.0.1 MASTER_PORT=29500 WORLD_SIZE=2 LOCAL_WORLD_SIZE=1
    RANK=0 on_host h1 starter >/dev/null &
    await_listener h1; on_host h1 sh -c "$ports"
    RANK=1 on_host h2 starter; wait)");
  EXPECT_EQ(job.out, "10.9.0.1\n1 of 2\n") << job.err;
}

TEST_F(Listeners, ARootWhoseNameIsLoopbackToItselfIsStillFound) {
  const Outcome job = on_two_networks(R"(
    export MASTER_ADDR=h1 MASTER_PORT=29500 WORLD_SIZE=2 LOCAL_WORLD_SIZE=1
    echo '127.0.1.1 h1' >own_hosts
    RANK=0 on_host h1 sh -c 'mount --bind own_hosts /etc/hosts; exec starter' &
    RANK=1 on_host h2 starter; wait)");
  expect_rings(job, {2});
}

TEST_F(Listeners, ThatCannotBeReachedAreNamedInUcxsWords) {
  const Outcome job = on_two_networks(R"(
    ip -netns h1 route add prohibit 10.9.0.2; ip -netns h2 route add prohibit 10.9.0.1
    spread 'h1 h2' env UCX_NET_DEVICES=aside0 starter)");
  EXPECT_THAT(job.out, HasSubstr("status 1\nstatus 1\n"));
  EXPECT_THAT(job.out + job.err, HasSubstr("10.9.0."));
}

TEST_F(AmongHosts, TwoNodesThatBothHaveRankZeroEndTheJob) {
  const Outcome job = start(among(2, "spread 'h1 h2' env RANK=0 starter"));
  EXPECT_EQ(job.out, "status 1\nstatus 1\n");
  EXPECT_THAT(job.err, HasSubstr("two processes claim to be PE 0"));
}

}  // namespace
}  // namespace oneside::testing
