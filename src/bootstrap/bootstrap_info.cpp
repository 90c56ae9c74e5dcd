#include "bootstrap/bootstrap_info.hpp"

#include "bootstrap/launcher_env.hpp"
#include "bootstrap/launcher_protocol.hpp"
#include "bootstrap/pmix_client.hpp"

namespace oneside {
namespace {

BootstrapInfo singleton_info() { return {0, 1, JobCredentials::random(), 0, "no launcher"}; }

BootstrapInfo info_for(const LauncherEnv& env, const Settings& settings) {
  BootstrapInfo info{env.pe, env.n_pes, JobCredentials::derived_from(env.job_facts),
                     settings.node_size, env.launcher};
  if (env.local_pes >= env.n_pes) return info;
  if (env.has_pmix) {
    return root_address_from_pmix(settings).to_info(env.pe, env.n_pes, true, env.launcher,
                                                    settings);
  }
  if (!env.first_host.empty()) {
    info.rendezvous.emplace(std::vector{env.first_host}, settings);
    if (env.local_pes == 0) info.rendezvous->network_delay = kLocalGracePeriod;
  } else {
    fail(Errc::unsupported,
         "{} put {} of the job's {} PEs here, and across nodes Oneside needs PMIx or MPI; use "
         "`srun --mpi=pmix` or Open MPI's mpirun, or link MPI and set NVSHMEM_BOOTSTRAP=MPI",
         env.launcher, env.local_pes, env.n_pes);
  }
  return info;
}

std::optional<BootstrapInfo> info_from_oneside_run(const Settings& settings) {
  const std::optional<JobCredentials> credentials = launcher_credentials(settings);
  if (!credentials) return std::nullopt;
  return BootstrapInfo{settings.pe,        settings.n_pes, *credentials,
                       settings.node_size, "oneside run",  credentials};
}

BootstrapInfo require_launcher(const std::optional<LauncherEnv>& env, const char* variables,
                               const Settings& settings) {
  if (env) return info_for(*env, settings);
  fail(Errc::invalid_argument,
       "ONESIDE_BOOTSTRAP names a launcher that did not start this process (it would set {}); "
       "unset it",
       variables);
}

/// One launcher may run inside another, so those that are usually inside come first.
std::optional<LauncherEnv> innermost_launcher(const Settings& settings) {
  if (!environment_text("TORCHELASTIC_RUN_ID").empty()) {
    if (auto env = env_from_torchrun()) return env;
  }
  // mpiexec starts its own helpers through srun.
  if (!environment_text("MPI_LOCALNRANKS").empty()) return env_from_pmi();
  if (auto env = env_from_pmix(settings)) return env;
  if (auto env = env_from_pmi()) return env;
  return env_from_torchrun();
}

/// Otherwise MPI_Init would make a job of one out of each PE.
bool under_mpi_launcher() {
  return !environment_text("PMIX_RANK").empty() || !environment_text("PMI_RANK").empty();
}

}  // namespace

std::optional<LaunchedJob> launched_job(const Settings& settings) {
  try {
    if (const auto ours = info_from_oneside_run(settings)) {
      return LaunchedJob{ours->pe, ours->n_pes, ours, false};
    }
    const std::optional<LauncherEnv> env = innermost_launcher(settings);
    if (!env) return std::nullopt;
    if (env->local_pes < env->n_pes) {
      return LaunchedJob{env->pe, env->n_pes, std::nullopt, env->local_pes != 0};
    }
    return LaunchedJob{env->pe, env->n_pes, info_for(*env, settings), false};
  } catch (const Error&) {
    return std::nullopt;
  }
}

BootstrapInfo bootstrap_info_from_environment(const Settings& settings) {
  switch (settings.bootstrap) {
    case BootstrapMethod::none: return singleton_info();
    case BootstrapMethod::pmix:
      return require_launcher(env_from_pmix(settings), "PMIX_NAMESPACE", settings);
    case BootstrapMethod::pmi: return require_launcher(env_from_pmi(), "PMI_RANK", settings);
    case BootstrapMethod::torchrun:
      return require_launcher(env_from_torchrun(), "RANK, WORLD_SIZE and MASTER_ADDR", settings);
    case BootstrapMethod::openshmem: return bootstrap_info_from_openshmem(settings);
    case BootstrapMethod::mpi:
      // Job scripts set this for every program, with MPI or without.
      if (under_mpi_launcher() && program_has_mpi())
        return bootstrap_info_from_mpi(nullptr, settings);
      break;
    case BootstrapMethod::automatic: break;
  }
  if (auto info = info_from_oneside_run(settings)) return std::move(*info);
  if (const auto env = innermost_launcher(settings)) return info_for(*env, settings);
  refuse_srun_without_pmi();
  if (settings.bootstrap == BootstrapMethod::mpi && program_has_mpi()) {
    return bootstrap_info_from_mpi(nullptr, settings);
  }
  return singleton_info();
}

}  // namespace oneside
