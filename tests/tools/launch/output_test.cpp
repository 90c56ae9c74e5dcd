#include "launch/job_test.hpp"
#include "platform/units.hpp"

namespace oneside::testing {
namespace {

using Output = JobTest;

TEST_F(Output, LinesWrittenInPiecesStayWhole) {
  const Outcome job = run(R"(oneside run -n 4 --cpu sh -c '
    for i in $(seq 200); do printf a$ONESIDE_PE; printf b$ONESIDE_PE; echo c$ONESIDE_PE; done' |
    sort | uniq -c | tr -s ' ')");
  EXPECT_EQ(job.out, " 200 a0b0c0\n 200 a1b1c1\n 200 a2b2c2\n 200 a3b3c3\n");
}

TEST_F(Output, HugeLinesStayWhole) {
  const Outcome job = run(R"(oneside run -n 3 --cpu sh -c '
    head -c 5000000 /dev/zero | tr "\0" $ONESIDE_PE; echo' >out; wc -c <out; tr -s 012 <out | sort)");
  EXPECT_EQ(job.out, "15000003\n0\n1\n2\n");
}

TEST_F(Output, LinesTooLongToHoldStayWhole) {
  const Outcome job = run(R"(oneside run -n 3 --cpu sh -c '
    for i in 1 2; do head -c 20000000 /dev/zero | tr "\0" $ONESIDE_PE; echo; done' >out
    wc -c <out; tr -s 012 <out | sort)");
  EXPECT_EQ(job.out, "120000006\n0\n0\n1\n1\n2\n2\n");
}

TEST_F(Output, LinesWithNoEndTakeBoundedMemoryEvenWithASlowReader) {
  // A PE's parent holds its output. No PE ends its line until all have written theirs.
  const Outcome job = run(R"(set -o pipefail; touch log
    oneside run -n 4 --cpu sh -c 'head -c 66M /dev/zero; echo >>log
      until [ $(wc -l <log) = 4 ]; do sleep 0.02; done
      grep VmHWM /proc/$PPID/status | tr -dc 0-9 >peak$ONESIDE_PE' |
      (sleep 0.3; tr -d '\n' | wc -c))");
  EXPECT_EQ(job.status, 0);
  EXPECT_EQ(std::stoull(job.out), 4 * 66 * MiB);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  EXPECT_LT(std::stoull(file("peak0")) * KiB, 96 * MiB);
#endif
}

TEST_F(Output, ALongLineWhoseWriterWaitsForAnotherPeHoldsNobodyUpForEver) {
  const Outcome job = run(R"(oneside run -n 2 --cpu sh -c '
    held() { until [ -e $1 ]; do sleep 0.02; done; }
    if [ $ONESIDE_PE = 0 ]; then head -c 17M /dev/zero; touch begun; held said; echo
    else held begun; seq 100000; touch said; fi' | tr -d '\0' | grep -c .)");
  EXPECT_EQ(job.out, "100000\n");
}

TEST_F(Output, UnfinishedLastLinesAreKeptApart) {
  EXPECT_EQ(run("oneside run -n 2 --cpu sh -c 'printf $ONESIDE_PE'").out, "0\n1");
}

TEST_F(Output, OnePesBinaryDataIsUntouched) {
  EXPECT_EQ(run(R"(head -c 1000000 /dev/urandom >in; head -c 70M /dev/zero >>in
    oneside run -n 2 --cpu cat <in | cmp - in)")
                .status,
            0);
}

TEST_F(Output, StreamsStayApartOrKeepTheirOrderInOneFile) {
  const std::string job = "oneside run -n 1 sh -c 'echo 1; echo 2 >&2; echo 3; printf 4; exit 5'";
  const Outcome apart = run(job);
  EXPECT_EQ(apart.out, "1\n3\n4");
  EXPECT_EQ(apart.err, "2\noneside: PE 0 exited with status 5\n");
  EXPECT_EQ(run(job + " 2>&1").out, "1\n2\n3\n4\noneside: PE 0 exited with status 5\n");
}

TEST_F(Output, AReaderThatLeavesEndsTheJobQuietly) {
  const Outcome job = run("oneside run -n 2 --cpu yes | head -1; exit ${PIPESTATUS[0]}");
  EXPECT_EQ(job.out, "y\n");
  EXPECT_EQ(job.err, "");
  EXPECT_EQ(job.status, 141);
}

TEST_F(Output, ClosedStreamsDoNoHarm) {
  EXPECT_EQ(run("oneside run -n 2 --cpu probe_pe print <&- >&- 2>&-").status, 0);
}

TEST_F(Output, AFullDiskIsAFailure) {
  const Outcome job = run("oneside run -n 2 --cpu echo result >/dev/full");
  EXPECT_EQ(job.status, 1);
  EXPECT_THAT(job.err, HasSubstr("output was lost: No space left"));
}

TEST_F(Output, ASlowReaderLosesNothing) {
  EXPECT_EQ(run("oneside run -n 2 --cpu seq 20000 | (sleep 1; wc -l)").out, "40000\n");
}

TEST_F(Output, AStalledReaderCannotKeepAnInterruptedJobAlive) {
  const Outcome job = run(R"(mkfifo stalled; exec 3<>stalled
    oneside run -n 2 --cpu sh -c 'echo ready >>log; yes' >stalled &
    await 2 ready log; sleep 0.3; kill $!; wait $!)");
  EXPECT_EQ(job.status, 143);
}

TEST_F(Output, ATerminalShowsBufferedLinesAndProgressAtOnce) {
  if (!installed("script")) GTEST_SKIP() << "script(1) is not installed";
  // sed buffers its output unless that is a terminal. The PE ends only once both have been seen.
  const Outcome job = run(R"(
    echo 'held() { until [ -e $1 ]; do sleep 0.02; done; }
          (echo line; held seen) | sed s/line/LINE/; printf 50%%; held seen-too' >pe.sh
    script -qec 'oneside run -n 1 sh pe.sh' /dev/null >screen &
    await 1 LINE screen; touch seen; await 1 50% screen; touch seen-too; wait $!)");
  EXPECT_EQ(job.status, 0);
  EXPECT_EQ(file("screen"), "LINE\r\n50%");
}

}  // namespace
}  // namespace oneside::testing
