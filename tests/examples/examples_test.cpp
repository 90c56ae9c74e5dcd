#include <fmt/core.h>
#include <gmock/gmock.h>

#include "jacobi.hpp"
#include "support/shell.hpp"

namespace oneside::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kMatches = "matches the serial solve exactly";

/// The examples that come in both forms; the parameter is "cpu" or "gpu".
class Examples : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "gpu" && !have_gpu()) GTEST_SKIP() << "no GPU";
  }

  static Outcome run(int pes, const std::string& name, const std::string& arguments = "") {
    const bool cpu = GetParam() == "cpu";
    return shell(fmt::format("oneside run -n {} {} {}{} {}", pes, cpu ? "--cpu" : "", name,
                             cpu ? "_cpu" : "", arguments));
  }
};

TEST_P(Examples, TheRingGoesRound) {
  const Outcome ring = run(3, "ring");
  EXPECT_EQ(ring.status, 0) << ring.err;
  EXPECT_THAT(ring.out, HasSubstr("PE 0 of 3 received 2"));
  EXPECT_THAT(ring.out, HasSubstr("PE 2 of 3 received 1"));
}

TEST_P(Examples, JacobiMatchesTheSerialSolveHoweverTheRowsFall) {
  // Even slabs, uneven ones, slabs of one and two rows, and PEs with none.
  for (const auto& [pes, size] : {std::pair{1, 1}, {2, 64}, {3, 301}, {4, 6}, {5, 3}}) {
    const Outcome jacobi = run(pes, "jacobi", fmt::format("{} --iterations 151", size));
    EXPECT_EQ(jacobi.status, 0) << pes << " PEs, size " << size << '\n' << jacobi.err;
    EXPECT_THAT(jacobi.out, HasSubstr(kMatches));
  }
}

TEST_P(Examples, JacobiConvergesAndDrawsTheField) {
  const ScratchDirectory scratch;
  const auto image = scratch.path() / "field.png";
  const Outcome jacobi = run(2, "jacobi", "48 --image " + image.string());
  EXPECT_EQ(jacobi.status, 0) << jacobi.err;
  EXPECT_THAT(jacobi.out, AllOf(HasSubstr("Converged after"), HasSubstr("Time per iteration")));
  const std::string bytes = read_file(image);
  EXPECT_THAT(bytes, ::testing::StartsWith("\x89PNG"));
  EXPECT_THAT(bytes, ::testing::EndsWith("IEND\xAE\x42\x60\x82"));  // The format's own checksum.
}

TEST_P(Examples, JacobiExplainsAMistakeOnce) {
  for (const char* arguments : {"0", "12x", "--tolerance -1", "--iterations"}) {
    const Outcome jacobi = run(2, "jacobi", arguments);
    EXPECT_EQ(jacobi.status, 2) << arguments;
    EXPECT_THAT(jacobi.err, ::testing::ContainsRegex("must be|usage"));
    EXPECT_EQ(jacobi.err.find("jacobi"), jacobi.err.rfind("jacobi")) << jacobi.err;
  }
}

INSTANTIATE_TEST_SUITE_P(On, Examples, ::testing::Values("cpu", "gpu"),
                         [](const auto& test) { return test.param; });

TEST(Jacobi, SaysWhenTheGridDoesNotFit) {
  const Outcome jacobi = shell("ONESIDE_HEAP_LIMIT=16M oneside run -n 2 --cpu jacobi_cpu 4096");
  EXPECT_EQ(jacobi.status, 2);
  EXPECT_THAT(jacobi.err, HasSubstr("give a smaller size"));
}

TEST(Jacobi, OneWrongBitFailsTheCheck) {
  jacobi::Options options(0, nullptr);
  options.size = 9;
  const jacobi::Slab plate(9, 0, 1);
  const std::vector<float> serial = jacobi::starting_field(plate);
  std::vector<float> field = serial;
  EXPECT_EQ(jacobi::conclude(options, field, 1, serial, 1), 0);
  EXPECT_EQ(jacobi::conclude(options, field, 2, serial, 1), 1);
  field[9 * plate.pitch + 9] = std::nextafter(field[9 * plate.pitch + 9], 2.0F);
  EXPECT_EQ(jacobi::conclude(options, field, 1, serial, 1), 1);
}

TEST(Gpu, JacobiMatchesOnALargeGrid) {
  if (!have_gpu()) GTEST_SKIP() << "no GPU";
  for (const int pes : {2, 8}) {
    const Outcome jacobi =
        shell(fmt::format("oneside run -n {} jacobi 4096 --iterations 500", pes));
    EXPECT_EQ(jacobi.status, 0) << jacobi.err;
    EXPECT_THAT(jacobi.out, AllOf(HasSubstr("after 500 iterations"), HasSubstr(kMatches)));
  }
}

TEST(Gpu, MixtureOfExpertsMatchesTheCpu) {
  if (!have_gpu()) GTEST_SKIP() << "no GPU";
  for (const char* job : {"-n 3 moe --blocks 5", "-n 8 moe"}) {
    const Outcome moe = shell(std::string("oneside run ") + job);
    EXPECT_EQ(moe.status, 0) << moe.out << moe.err;
    EXPECT_THAT(moe.out, HasSubstr("matches the CPU's exactly"));
  }
}

}  // namespace
}  // namespace oneside::testing
