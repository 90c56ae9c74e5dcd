#include <algorithm>
#include <cstring>
#include <filesystem>
#include <numeric>

#include "api/nvshmem/harness/job.hpp"
#include "api/nvshmem/harness/programs.hpp"

namespace oneside::testing {
namespace {

using Lifecycle = BeforeInit;

/// Sets environment variables, which were unset, while it lives.
class Environment {
 public:
  Environment(std::initializer_list<std::pair<const char*, const char*>> variables)
      : variables_(variables) {
    for (const auto& [name, value] : variables_) ::setenv(name, value, 1);
  }
  ~Environment() {
    for (const auto& variable : variables_) ::unsetenv(variable.first);
  }

 private:
  std::vector<std::pair<const char*, const char*>> variables_;
};

void expect_a_working_job() {
  const int status = nvshmemx_init_status();
  EXPECT_TRUE(status == NVSHMEM_STATUS_IS_INITIALIZED || status == NVSHMEM_STATUS_FULL_MPG)
      << status;
  Trial trial;
  add_sampler(trial);
  EXPECT_AS_MODELLED(trial, available().back());
}

size_t entries(const char* directory) {
  return std::distance(std::filesystem::directory_iterator(directory), {});
}

TEST_F(Lifecycle, InitAndFinalizeRepeatAndLeakNoDescriptorOrThread) {
  std::vector<size_t> open;
  for (int life = 0; life < (on_gpu() ? 5 : 15); ++life) {
    EXPECT_EQ(nvshmemx_init_status(), NVSHMEM_STATUS_NOT_INITIALIZED);
    join_job();
    expect_a_working_job();
    split(Team::world(), 0, 1, n_pes());
    EXPECT_NE(nvshmem_malloc(1 << 20), nullptr);  // Like the team, left for finalize.
    nvshmem_finalize();
    open.push_back(entries("/proc/self/fd") + entries("/proc/self/task"));
  }
  // A thread that has been joined may still be listed for a moment.
  EXPECT_LE(open.back(), open[1] + 1);
}

TEST_F(Lifecycle, NestedInitsEndWithTheLastFinalize) {
  join_job();
  const Array<int> box({me()});
  nvshmem_init();
  nvshmem_finalize();
  EXPECT_EQ(nvshmem_int_g(box.get(), next_pe()), next_pe());
}

TEST_F(Lifecycle, EveryWayToInitGivesAJob) {
  choose_gpu();
  int provided = -1;
  EXPECT_EQ(nvshmem_init_thread(NVSHMEM_THREAD_MULTIPLE, &provided), NVSHMEMX_SUCCESS);
  EXPECT_EQ(provided, NVSHMEM_THREAD_MULTIPLE);
  provided = -1;
  nvshmem_query_thread(&provided);
  EXPECT_EQ(provided, NVSHMEM_THREAD_MULTIPLE);
  nvshmem_finalize();

  nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
  EXPECT_EQ(nvshmemx_hostlib_init_attr(0, &attributes), NVSHMEMX_SUCCESS);
  EXPECT_EQ(gather(me()), Team::world().members);
  nvshmemx_hostlib_finalize();
  EXPECT_EQ(nvshmemx_init_status(), NVSHMEM_STATUS_NOT_INITIALIZED);

  EXPECT_EQ(nvshmemx_set_attr_mpi_comm_args(&provided, &attributes), NVSHMEMX_SUCCESS);
  EXPECT_EQ(attributes.mpi_comm, &provided);
}

TEST_F(Lifecycle, ASecondJobHasOnlyThePesThatJoinIt) {
  nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
  EXPECT_EQ(nvshmemx_get_uniqueid(&id), NVSHMEMX_SUCCESS);
  join_job();
  const int size = (n_pes() + 1) / 2;
  const int rank = size - 1 - me();
  id = gather(id)[size - 1];
  nvshmem_finalize();
  if (rank < 0) return;

  nvshmemx_init_attr_t attributes;
  std::memset(&attributes, 0xa5, sizeof attributes);  // Programs often leave it uninitialised.
  EXPECT_EQ(nvshmemx_set_attr_uniqueid_args(rank, size, &id, &attributes), NVSHMEMX_SUCCESS);
  EXPECT_EQ(nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes), NVSHMEMX_SUCCESS);
  EXPECT_EQ(n_pes(), size);
  EXPECT_EQ(me(), rank);
  expect_a_working_job();
}

TEST_F(Lifecycle, VariablesSetJustBeforeInitAreAcceptedInSilence) {
  const std::string usual = stderr_of(join_job);
  nvshmem_finalize();
  for (const char* size : {"512m", "1G", "1.5g", "1073741824"}) {
    const Environment environment = {{"NVSHMEM_SYMMETRIC_SIZE", size},
                                     {"NVSHMEM_REMOTE_TRANSPORT", "None"},
                                     {"NVSHMEM_DEBUG", "None"},
                                     {"NVSHMEM_IB_ENABLE_IBGDA", "1"},
                                     {"NVSHMEM_IBGDA_NUM_RC_PER_PE", "24"},
                                     {"NVSHMEM_HCA_LIST", "mlx5_0:1"},
                                     {"NVSHMEM_DISABLE_NVLS", "True"},
                                     {"NVSHMEM_CUMEM_GRANULARITY", "536870912"}};
    EXPECT_EQ(stderr_of(join_job), usual) << size;
    EXPECT_EQ(gather(me()), Team::world().members);
    nvshmem_finalize();
  }
}

TEST_F(Lifecycle, SevenAsTheMostTeamsIsNoObstacle) {
  const Environment environment = {{"NVSHMEM_MAX_TEAMS", "7"}};
  join_job();
  Trial trial;
  for (int i = 0; i < 12; ++i) {
    add_collective(trial, {.op = Op::fcollect, .count = 5}, 0, split(Team::world(), 0, 1, n_pes()));
  }
  EXPECT_AS_MODELLED(trial, Form::host);
}

TEST_F(Lifecycle, OnePesHeapLimitGivesNullOnAllWithOneLine) {
  join_job();
  const bool limited = me() == n_pes() - 1;
  nvshmem_finalize();
  const Environment environment = {{"ONESIDE_HEAP_LIMIT", limited ? "64M" : "0"}};
  join_job();
  Buffer first = allocate(Memory::symmetric, 40 << 20);
  const std::string said = stderr_of([] { EXPECT_EQ(nvshmem_malloc(40 << 20), nullptr); });
  const std::vector<long> lines = gather<long>(std::count(said.begin(), said.end(), '\n'));
  EXPECT_EQ(std::accumulate(lines.begin(), lines.end(), 0L), 1) << said;
  EXPECT_TRUE(said.empty() || said.find("ONESIDE_HEAP_LIMIT") != std::string::npos) << said;
  first.reset();
  first = allocate(Memory::symmetric, 40 << 20);
  expect_a_working_job();
}

// These end the process, so each is a job of its own.
using Ending = InJob;

TEST_F(Ending, ExitWithoutFinalize) {
  EXPECT_EQ(gather(me()), Team::world().members);
  EXPECT_NE(nvshmem_malloc(1 << 20), nullptr);
  std::exit(HasFailure() ? 1 : me() == n_pes() - 1 ? 7 : 0);
}

TEST_F(Ending, GlobalExit) {
  if (me() == n_pes() - 1) nvshmem_global_exit(7);
  nvshmem_barrier_all();
  FAIL() << "the job went on";
}

}  // namespace
}  // namespace oneside::testing
