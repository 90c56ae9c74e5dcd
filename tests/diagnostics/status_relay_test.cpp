// The nodes of a job, as status tables that one thread polls in turn.

#include "diagnostics/status_relay.hpp"

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "bootstrap/tcp.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

using Links = std::vector<Bootstrap::ControlConnection>;

struct RelayNode {
  RelayNode(const JobLayout& layout, int pe, Links links)
      : group({pe}, pe, pe, {}),
        table(memory.data(), pe, static_cast<int>(layout.node_of.size())),
        relay(layout, group, std::move(links), table, 0s) {}

  const size_t bytes = kMaxPes * StatusTable::slot_bytes();
  Mapping memory{create_memory_file("test", bytes), bytes};
  LocalGroup group;
  StatusTable table;
  StatusRelay relay;
};

/// Connects node 0 with each of the others.
void connect_to_root(std::span<Links> links) {
  const Socket listener = listen_at({resolve("127.0.0.1").at(0), 0});
  for (int child = 1; child < std::ssize(links); ++child) {
    Socket up = start_connecting(local_endpoint(listener));
    // The listener accepts only a connection that has said something.
    char word = 0;
    ASSERT_TRUE(up.send(bytes_of(word), Deadline::after(60s)));
    ASSERT_TRUE(Deadline::after(60s).wait(listener.get(), POLLIN));
    Socket down = listener.accept();
    ASSERT_TRUE(down.receive(writable_bytes_of(word), Deadline::after(60s)));
    links[0].push_back({child, std::move(down)});
    links[child].push_back({0, std::move(up)});
  }
}

// The news is more than the sockets hold, so a node that waited to send it would lose its
// neighbour.
TEST(StatusRelay, PassesOnABurstThatTheNextNodeIsSlowToRead) {
  // Node 0 is the root. Node 1 has all PEs but the first and the last.
  JobLayout layout{std::vector<JobLayout::NodeInfo>(3), std::vector<int32_t>(kMaxPes, 1), 0};
  layout.node_of.front() = 0;
  layout.node_of.back() = 2;
  std::array<Links, 3> links;
  ASSERT_NO_FATAL_FAILURE(connect_to_root(links));
  RelayNode root(layout, 0, std::move(links[0]));
  RelayNode source(layout, 1, std::move(links[1]));
  RelayNode sink(layout, kMaxPes - 1, std::move(links[2]));
  for (int pe = 1; pe < kMaxPes - 1; ++pe)
    StatusTable(source.memory.data(), pe, kMaxPes).mark_halted();

  const Deadline deadline = Deadline::after(100s);
  for (RelayNode* const reader : {&root, &sink}) {
    for (int pe = 1; pe < kMaxPes - 1; ++pe) {
      while (reader->table.liveness(pe) == PeLiveness::starting && !deadline.passed()) {
        for (RelayNode* const node : {&source, &root, reader}) node->relay.poll();
        Deadline::after(5ms).sleep();
      }
      ASSERT_EQ(reader->table.liveness(pe), PeLiveness::halted) << pe;
    }
  }
  EXPECT_FALSE(root.table.anyone_gone());
  EXPECT_FALSE(sink.table.anyone_gone());
}

// PE 0 polls without a pause, so most stops find it in the middle of a poll.
TEST(StatusRelay, ANodeIsHeardWhereverOneOfItsPesIsStopped) {
  const JobLayout layout{std::vector<JobLayout::NodeInfo>(2), {0, 0, 1}, 0};
  std::array<Links, 2> links;
  ASSERT_NO_FATAL_FAILURE(connect_to_root(links));
  RelayNode here(layout, 1, std::move(links[0]));
  RelayNode there(layout, 2, std::move(links[1]));
  const pid_t pe_0 = ::_Fork();  // A child of fork() would close the sockets.
  ASSERT_GE(pe_0, 0);
  if (pe_0 == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    StatusTable(here.memory.data(), 0, 3).arrive();
    while (true) here.relay.flush(Deadline::after({}));
  }

  const Deadline deadline = Deadline::after(30s);
  const auto comes_true = [&](auto condition) {
    while (!condition() && !deadline.passed()) {
      for (RelayNode* const node : {&here, &there}) node->relay.poll();
      Deadline::after(5ms).sleep();
    }
    return condition();
  };
  const auto is_seen_stopped = [&] { return there.table.state_of(0).scheduler == 'T'; };
  for (int round = 0; round < 4; ++round) {
    ::kill(pe_0, SIGCONT);
    EXPECT_TRUE(comes_true(
        [&] { return there.table.liveness(0) == PeLiveness::present && !is_seen_stopped(); }));
    ::kill(pe_0, SIGSTOP);
    EXPECT_TRUE(comes_true(is_seen_stopped)) << round;
  }
  here.table.set_abort_reason({7, true, 1});
  EXPECT_TRUE(comes_true([&] { return there.table.abort_reason().has_value(); }));
  ::kill(pe_0, SIGKILL);
  ::waitpid(pe_0, nullptr, 0);
}

}  // namespace
}  // namespace oneside
