#include <map>

#include "bootstrap/threads_as_pes.hpp"

namespace oneside::testing {
namespace {

using Environment = std::map<std::string, std::string>;

BootstrapInfo bootstrap_info_in(const Environment& environment) {
  ::clearenv();
  for (const auto& [name, value] : environment) ::setenv(name.c_str(), value.c_str(), 1);
  return bootstrap_info_from_environment(Settings::from_environment());
}

std::string refusal_in(const Environment& environment) {
  return error_of([&] { bootstrap_info_in(environment); });
}

Environment with(Environment changes, Environment base) {
  changes.merge(base);
  return changes;
}

const Environment kTorchrun = {{"RANK", "1"},
                               {"WORLD_SIZE", "4"},
                               {"LOCAL_WORLD_SIZE", "4"},
                               {"MASTER_ADDR", "localhost"},
                               {"MASTER_PORT", "29500"},
                               {"TORCHELASTIC_RUN_ID", "none"}};
const Environment kSlurmStep = {
    {"SLURM_PROCID", "2"}, {"SLURM_STEP_NUM_TASKS", "8"}, {"SLURM_STEP_TASKS_PER_NODE", "8"}};
const Environment kSrunPmix = with({{"PMIX_NAMESPACE", "slurm.pmix.7.0"}}, kSlurmStep);

TEST(JobCredentials, RoundTripAsTextAndRefuseOtherText) {
  const std::string text = JobCredentials::random().to_string();
  EXPECT_NE(text, JobCredentials::random().to_string());
  EXPECT_EQ(JobCredentials::parse(text).value_or(JobCredentials{}).to_string(), text);
  for (const std::string& bad : {text + "0", text.substr(1), "x" + text.substr(1)}) {
    EXPECT_FALSE(JobCredentials::parse(bad)) << bad;
  }
}

TEST(JobCredentials, SignsAsSipHashDoes) {
  // The paper's test vectors: the key and the message are the bytes 0, 1, 2...
  const JobCredentials credentials =
      JobCredentials::parse(std::string(32, '0') + "000102030405060708090a0b0c0d0e0f")
          .value_or(JobCredentials{});
  EXPECT_EQ(credentials.sign({}), 0x726fdb47dd0e0e31);
  EXPECT_EQ(credentials.sign(std::array<uint64_t, 1>{0x0706050403020100}), 0x93f5f5799a932462);
}

TEST(JobCredentials, DeriveTheSameInEveryBuildAndFromEveryByte) {
  const auto derived = [](std::string_view facts) {
    return JobCredentials::derived_from(facts).to_string();
  };
  EXPECT_EQ(derived("MASTER_PORT=29500"),
            "073dd457fd930182d2bf9699a0f9ca5e1cbdfea879dacf587e539be79e42e504");
  EXPECT_NE(derived("MASTER_PORT=29500"), derived("MASTER_PORT=29501"));
  EXPECT_NE(derived(""), derived({"\0", 1}));
}

TEST(BootstrapInfo, WithNoLauncherTheJobHasOnePe) {
  EXPECT_EQ(bootstrap_info_in({}).n_pes, 1);
  EXPECT_EQ(bootstrap_info_in({{"SLURM_NTASKS", "4"}, {"SLURM_PROCID", "0"}}).n_pes, 1)
      << "a batch script";
  EXPECT_EQ(bootstrap_info_in({{"RANK", "1"}, {"WORLD_SIZE", "2"}}).n_pes, 1) << "not torchrun's";
  EXPECT_EQ(bootstrap_info_in(with({{"ONESIDE_BOOTSTRAP", "none"}}, kTorchrun)).n_pes, 1);
}

TEST(BootstrapInfo, TorchrunsRanksShareCredentialsThatOtherRunsDoNot) {
  const std::string credentials = bootstrap_info_in(kTorchrun).credentials.to_string();
  EXPECT_EQ(bootstrap_info_in(with({{"RANK", "3"}}, kTorchrun)).credentials.to_string(),
            credentials);
  for (const char* name : {"MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"}) {
    EXPECT_NE(bootstrap_info_in(with({{name, "1"}}, kTorchrun)).credentials.to_string(),
              credentials)
        << name;
  }
}

TEST(BootstrapInfo, TheInnerLauncherWins) {
  EXPECT_EQ(bootstrap_info_in(kSrunPmix).origin, "srun (PMIx)");
  EXPECT_EQ(bootstrap_info_in(with(kTorchrun, kSrunPmix)).origin, "torchrun");
  const Environment ours = {{"ONESIDE_JOB", JobCredentials::random().to_string()},
                            {"ONESIDE_PE", "0"},
                            {"ONESIDE_PES", "2"}};
  EXPECT_EQ(bootstrap_info_in(with(ours, with(kTorchrun, kSrunPmix))).origin, "oneside run");
}

TEST(BootstrapInfo, UnderTorchrunOnlyAJobThatMaySpanNodesHasARendezvous) {
  const Environment named = with({{"MASTER_ADDR", "node1"}}, kTorchrun);
  const auto hold_back_with = [&](const char* local_pes) {
    const BootstrapInfo info = bootstrap_info_in(with({{"LOCAL_WORLD_SIZE", local_pes}}, named));
    return info.rendezvous ? info.rendezvous->network_delay : Seconds(-1);
  };
  EXPECT_EQ(hold_back_with("4"), Seconds(-1));
  EXPECT_EQ(hold_back_with("2"), Seconds(0));
  EXPECT_EQ(hold_back_with(""), kLocalGracePeriod);
  EXPECT_FALSE(bootstrap_info_in(with({{"LOCAL_WORLD_SIZE", "2"}}, kTorchrun)).rendezvous)
      << "localhost";
}

TEST(BootstrapInfo, TorchrunsNodesMayHaveRestartedUnequallyOften) {
  const Environment spanning =
      with({{"MASTER_ADDR", "node1"}, {"LOCAL_WORLD_SIZE", "2"}}, kTorchrun);
  EXPECT_EQ(bootstrap_info_in(with({{"TORCHELASTIC_RESTART_COUNT", "1"}}, spanning))
                .credentials.to_string(),
            bootstrap_info_in(spanning).credentials.to_string());
}

TEST(BootstrapInfo, PmiAloneCannotSpanNodes) {
  EXPECT_THAT(
      refusal_in(with({{"SLURM_STEP_TASKS_PER_NODE", "4(x2)"}, {"PMI_RANK", "2"}}, kSlurmStep)),
      StartsWith("srun (PMI) put 4 of the job's 8 PEs here"));
}

TEST(BootstrapInfo, BadVariablesAreNamed) {
  EXPECT_THAT(refusal_in(with({{"RANK", "first"}}, kTorchrun)), StartsWith("RANK: 'first'"));
  EXPECT_THAT(refusal_in({{"ONESIDE_JOB", "mine"}}), StartsWith("ONESIDE_JOB"));
  EXPECT_THAT(refusal_in({{"ONESIDE_BOOTSTRAP", "pmix"}}), HasSubstr("would set PMIX_NAMESPACE"));
  EXPECT_THAT(refusal_in(kSlurmStep), StartsWith("srun started 8 tasks with no PMI"));
  EXPECT_THAT(refusal_in({{"PMIX_NAMESPACE", "1"}, {"ONESIDE_PMIX_LIBRARY", "/no/libpmix.so"}}),
              HasSubstr(ONESIDE_WITH_PMIX ? "/no/libpmix.so" : "without PMIx"));
}

TEST(BootstrapInfo, NeedsTheLibraryThatItStartsFrom) {
  EXPECT_THAT(error_of([] { bootstrap_info_from_mpi(nullptr, {}); }), HasSubstr("no MPI"));
  EXPECT_THAT(error_of([] { bootstrap_info_from_openshmem({}); }), HasSubstr("no OpenSHMEM"));
}

TEST(UniqueId, MustBeOurs) {
  std::array<std::byte, kUniqueIdBytes> id{};
  const auto use = [&] { bootstrap_info_from_unique_id(id, 1, 2, {}); };
  EXPECT_THAT(error_of(use), HasSubstr("not a unique id"));
  make_unique_id(id);
  EXPECT_EQ(error_of(use), "");
}

}  // namespace
}  // namespace oneside::testing
