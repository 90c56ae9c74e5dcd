#include "diagnostics/report.hpp"

#include <gtest/gtest.h>

namespace oneside {
namespace {

TEST(ControlMessage, GivesAProcessNumberOnlyOnceThePeHasToldIt) {
  PeState state{};
  EXPECT_EQ(name_process(state), "a process");
  state.host = {"node2"};
  EXPECT_EQ(name_process(state), "a process on node2");
  state.pid = 4711;
  EXPECT_EQ(name_process(state), "process 4711 on node2");
}

}  // namespace
}  // namespace oneside
