#include "bootstrap/bootstrap_info.hpp"

#include "bootstrap/launcher_env.hpp"
#include "bootstrap/launcher_protocol.hpp"
#include "bootstrap/pmix_client.hpp"

namespace oneside {
namespace {

BootstrapInfo lone_bootstrap_info() { return {0, 1, JobCredentials::random(), 0, "no launcher"}; }

BootstrapInfo bootstrap_info_for(const LauncherEnv& place, const Settings& settings) {
  BootstrapInfo bootstrap_info{place.pe, place.n_pes, JobCredentials::derived_from(place.job_facts),
                               settings.node_size, place.launcher};
  if (place.local_pes >= place.n_pes) return bootstrap_info;
  if (place.has_pmix) {
    return first_offer_through_pmix(settings).bootstrap_info(place.pe, place.n_pes, true,
                                                             place.launcher, settings);
  }
  if (!place.first_host.empty()) {
    bootstrap_info.rendezvous.emplace(std::vector{place.first_host}, settings);
    if (place.local_pes == 0) bootstrap_info.rendezvous->hold_back = kBenefitOfDoubt;
  } else {
    fail(Errc::unsupported,
         "{} put {} of the job's {} PEs here, and across nodes Oneside needs PMIx or MPI; use "
         "`srun --mpi=pmix` or Open MPI's mpirun, or link MPI and set NVSHMEM_BOOTSTRAP=MPI",
         place.launcher, place.local_pes, place.n_pes);
  }
  return bootstrap_info;
}

std::optional<BootstrapInfo> bootstrap_info_from_oneside_run(const Settings& settings) {
  const std::optional<JobCredentials> token = launcher_token(settings);
  if (!token) return std::nullopt;
  return BootstrapInfo{settings.pe,        settings.n_pes, *token,
                       settings.node_size, "oneside run",  token};
}

BootstrapInfo insist_on(const std::optional<LauncherEnv>& place, const char* variables,
                        const Settings& settings) {
  if (place) return bootstrap_info_for(*place, settings);
  fail(Errc::invalid_argument,
       "ONESIDE_BOOTSTRAP names a launcher that did not start this process (it would set {}); "
       "unset it",
       variables);
}

/// One launcher may run inside another, so those that are usually inside come first.
std::optional<LauncherEnv> innermost_placement(const Settings& settings) {
  if (!environment_text("TORCHELASTIC_RUN_ID").empty()) {
    if (auto place = placement_from_torchrun()) return place;
  }
  // mpiexec starts its own helpers through srun.
  if (!environment_text("MPI_LOCALNRANKS").empty()) return placement_from_pmi();
  if (auto place = placement_from_pmix(settings)) return place;
  if (auto place = placement_from_pmi()) return place;
  return placement_from_torchrun();
}

/// Otherwise MPI_Init would make a job of one out of each PE.
bool under_mpi_launcher() {
  return !environment_text("PMIX_RANK").empty() || !environment_text("PMI_RANK").empty();
}

}  // namespace

std::optional<LaunchedJob> launched_job(const Settings& settings) {
  try {
    if (const auto ours = bootstrap_info_from_oneside_run(settings)) {
      return LaunchedJob{ours->pe, ours->n_pes, ours, false};
    }
    const std::optional<LauncherEnv> place = innermost_placement(settings);
    if (!place) return std::nullopt;
    if (place->local_pes < place->n_pes) {
      return LaunchedJob{place->pe, place->n_pes, std::nullopt, place->local_pes != 0};
    }
    return LaunchedJob{place->pe, place->n_pes, bootstrap_info_for(*place, settings), false};
  } catch (const Error&) {
    return std::nullopt;
  }
}

BootstrapInfo bootstrap_info_from_environment(const Settings& settings) {
  switch (settings.bootstrap) {
    case BootstrapMethod::none: return lone_bootstrap_info();
    case BootstrapMethod::pmix:
      return insist_on(placement_from_pmix(settings), "PMIX_NAMESPACE", settings);
    case BootstrapMethod::pmi: return insist_on(placement_from_pmi(), "PMI_RANK", settings);
    case BootstrapMethod::torchrun:
      return insist_on(placement_from_torchrun(), "RANK, WORLD_SIZE and MASTER_ADDR", settings);
    case BootstrapMethod::openshmem: return bootstrap_info_from_openshmem(settings);
    case BootstrapMethod::mpi:
      // Job scripts set this for every program, with MPI or without.
      if (under_mpi_launcher() && program_has_mpi())
        return bootstrap_info_from_mpi(nullptr, settings);
      break;
    case BootstrapMethod::automatic: break;
  }
  if (auto bootstrap_info = bootstrap_info_from_oneside_run(settings))
    return std::move(*bootstrap_info);
  if (const auto place = innermost_placement(settings)) return bootstrap_info_for(*place, settings);
  refuse_srun_without_pmi();
  if (settings.bootstrap == BootstrapMethod::mpi && program_has_mpi()) {
    return bootstrap_info_from_mpi(nullptr, settings);
  }
  return lone_bootstrap_info();
}

}  // namespace oneside
