#include "bootstrap/launchers/starting_test.hpp"

namespace oneside::testing {
namespace {

TEST_F(Starting, AloneIsAJobOfOne) { expect_rings("starter", {1}); }

TEST_F(Starting, UnderOnesideRunAnyNumberOfTimes) {
  expect_rings("oneside run -n 3 starter repeat", std::vector(20, 3));
  expect_rings("oneside run -n 7 sh -ec 'starter; starter'", {7, 7});
}

TEST_F(Starting, AJobScriptsMpiVariableDoesNotSplitTheJob) {
  expect_rings("NVSHMEM_BOOTSTRAP=MPI oneside run -n 2 starter", {2});
}

TEST_F(Starting, FromAUniqueIdWithFourPesAndThenTwo) { expect_rings("starter forks", {4, 2}); }

TEST_F(Starting, FromTorchrunsVariablesForTwoJobsAtOnce) {
  expect_rings(R"(export MASTER_ADDR=localhost TORCHELASTIC_RUN_ID=$PWD
    for n in 2 3; do
      for rank in $(seq 0 $((n - 1))); do
        MASTER_PORT=$n RANK=$rank WORLD_SIZE=$n LOCAL_WORLD_SIZE=$n starter &
      done
    done
    wait)",
               {2, 3});
}

TEST_F(Starting, UnderTorchrun) {
  if (!installed("torchrun")) GTEST_SKIP() << "PyTorch is not installed";
  expect_rings(
      "mkdir logs; TMPDIR=$PWD/logs torchrun --nproc-per-node 2 --master-addr 127.0.0.1 "
      "--master-port $((20000 + $$ % 10000)) --no-python starter",
      {2});
}

TEST_F(Starting, ThePesThatNeverCallInitAreListed) {
  expect_refusal(R"(ONESIDE_INIT_TIMEOUT=2 oneside run -n 5 sh -c '
    case $ONESIDE_PE in 0 | 3) exec starter;; *) exec sleep 500;; esac')",
                 "PEs 1-2, 4 of 5 did not call init within 2 s");
}

TEST_F(Starting, UnderSrun) {
  std::string script = R"sh(with_slurm bash -ec '
    srun -n 1 starter
    srun -n 2 --mpi=pmi2 starter
    srun -n 3 --mpi=pmix starter
    srun -n 2 --mpi=none starter 2>refusal && exit 1
    ONESIDE_BOOTSTRAP=none srun -n 2 starter
  )sh";
  std::vector sizes{1, 2, 3, 1, 1};
  if (ONESIDE_WITH_PMIX) {
    script += "ONESIDE_BOOTSTRAP=pmix srun -n 4 --mpi=pmix starter\n";
    sizes.push_back(4);
  }
  if (installed("starter_openmpi")) {
    script += "srun -n 2 --mpi=pmix starter_openmpi before\n";
    script += "salloc -Q -n 1 oneside run -n 5 --mpi starter_openmpi world\n";
    sizes.insert(sizes.end(), {2, 5});
  }
  const Outcome job = start(script + "'");
  if (job.status == 77) GTEST_SKIP() << "this needs Slurm, MUNGE and root's right to namespaces";
  EXPECT_EQ(job.status, 0) << job.err;
  EXPECT_EQ(sorted_lines(job.out), rings(sizes));
  EXPECT_THAT(file("refusal"), HasSubstr("srun started 2 tasks with no PMI; add --mpi=pmix"));
}

TEST_F(Starting, FromOurOwnOpenShmemJob) { expect_rings("oshrun -np 3 starter_shmem", {3}); }

TEST_F(Starting, FromAnotherLibrarysOpenShmemJob) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "Open MPI maps its heap over AddressSanitizer's shadow memory";
#endif
  if (!installed("starter_foreign_shmem")) GTEST_SKIP() << "Open MPI's OpenSHMEM is not installed";
  const Outcome job =
      start("oneside run -n 3 --mpi env OMPI_MCA_memory=^patcher starter_foreign_shmem");
  // Seen now and then on Ubuntu 24.04. Open MPI's issue 13621 reports an overflow in this function.
  if (job.status != 0 && job.err.find("mca_memheap_modex_recv_all") != std::string::npos) {
    GTEST_SKIP() << "Open MPI crashed in its own shmem_init, before the first call of Oneside";
  }
  expect_rings(job, {3});
}

}  // namespace
}  // namespace oneside::testing
