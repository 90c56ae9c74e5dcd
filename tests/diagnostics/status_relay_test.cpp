// Three nodes of a job of the largest size, as status tables that one thread polls in turn.

#include "diagnostics/status_relay.hpp"

#include <gtest/gtest.h>

#include "bootstrap/tcp.hpp"

namespace oneside {
namespace {

using namespace std::chrono_literals;

struct RelayNode {
  RelayNode(const JobLayout& layout, int pe, std::vector<Bootstrap::ControlConnection> links)
      : group({pe}, pe, pe, {}),
        table(memory.data(), pe, kMaxPes),
        relay(layout, group, std::move(links), table, 0s) {}

  const size_t bytes = kMaxPes * StatusTable::slot_bytes();
  Mapping memory{create_memory_file("test", bytes), bytes};
  LocalGroup group;
  StatusTable table;
  StatusRelay relay;
};

// The news is more than the sockets hold, so a node that waited to send it would lose its
// neighbour.
TEST(StatusRelay, PassesOnABurstThatTheNextNodeIsSlowToRead) {
  // Node 0 is the root. Node 1 has all PEs but the first and the last.
  JobLayout layout{std::vector<JobLayout::NodeInfo>(3), std::vector<int32_t>(kMaxPes, 1), 0};
  layout.node_of.front() = 0;
  layout.node_of.back() = 2;
  const Socket listener = listen_at({resolve("127.0.0.1").at(0), 0});
  std::array<std::vector<Bootstrap::ControlConnection>, 3> links;
  for (const int child : {1, 2}) {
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

}  // namespace
}  // namespace oneside
