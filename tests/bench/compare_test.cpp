// The report step of bench/compare.sh, on made-up figures.
#include <gmock/gmock.h>

#include <fstream>

#include "support/shell.hpp"

namespace oneside::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Outcome compare(const std::string& arguments) {
  const auto directory = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return shell("bash '" + (directory / "compare/compare.sh").string() + "' " + arguments);
}

TEST(Compare, JudgesEachKindOfTargetAndFillsInThePage) {
  const ScratchDirectory scratch;
  const auto page = scratch.path() / "page.md";
  std::ofstream(page) << "<!-- gpu -->\nstale\n<!-- end -->\n<!-- compile -->\nkept\n<!-- end -->\n"
                         "<!-- cpu -->\n<!-- end -->\n<!-- variants -->\n<!-- end -->\n";
  std::ofstream(scratch.path() / "made-up.figures") << R"(
gpu 2 peer device.barrier 3 us
gpu 2 oneside device.barrier 9 us
gpu 2 oneside device.barrier 0.5 us
gpu 2 oneside device.barrier 1 us
gpu 2 peer device.put_256M.blocks32 150 us
gpu 2 oneside device.put_256M.blocks32 100 us
gpu 8 peer device.put_256M.blocks32 150 us
gpu 8 oneside device.put_256M.blocks32 100 us
gpu 2 peer stream.put.256M 390 us
gpu 2 oneside stream.put.256M 400 us
gpu 2 oneside stream.allreduce.64M 250 us
gpu 2 peer setup.gpu_memory_per_pe 900 MiB
gpu 2 oneside setup.gpu_memory_per_pe 450 MiB
gpu 2 oneside host.g 7 us
variants 2 peer warp.get.4K 3 us
variants 2 oneside warp.get.4K 2 us
variants 7 oneside warp.get.4K 4 us
cpu 2 peer msg_rate 20 Mmsg/s
cpu 2 oneside msg_rate 120 Mmsg/s
)";
  const Outcome run =
      compare("report --results " + scratch.path().string() + " --page " + page.string());
  ASSERT_EQ(run.status, 0) << run.err;
  const std::string text = read_file(page);
  for (const char* line :
       {"| device.barrier | us | 3 | 1 | 3× | 2× | yes |",
        "| device.put_256M.blocks32 | us | 150 | 100 | 1.5× | 2× | **no** |",
        "| device.put_256M.blocks32 | us | 150 | 100 | 1.5× | 1.1× | yes |",
        "| stream.put.256M | us | 390 | 400 | 0.975× | 1× | yes |",
        "| 250 | 2.5 copies | at most 2 copies | **no** |",
        "| 900 | 450 | 450 less | 400 less | yes |", "| host.g | us |  | 7 |  | 1× |  |",
        "| msg_rate | Mmsg/s | 20 | 120 | 6× | 5× | yes |", "Targets met: 3 of 5",
        "| Row | 2 PEs | 7 PEs |", "| warp.get.4K | 2 (1.5×) | 4 |", "kept"}) {
    EXPECT_THAT(text, HasSubstr(line));
  }
  EXPECT_THAT(text, Not(HasSubstr("stale")));
  EXPECT_THAT(read_file(scratch.path() / "performance.svg"), HasSubstr(">device.barrier<"));
}

TEST(Compare, RefusesMistakesBeforeAnyWork) {
  for (const char* arguments : {"--parts gpus", "--repeats 0", "--pes 1", "--fast 1", "rnu",
                                "report --results /nonexistent"}) {
    const Outcome run = compare(arguments);
    EXPECT_EQ(run.status, 2) << arguments;
    EXPECT_THAT(run.err, ::testing::MatchesRegex("compare.sh: [^\n]*\n"));
  }
}

}  // namespace
}  // namespace oneside::testing
