#include "bootstrap/launcher_env.hpp"

#include <sys/socket.h>

#include <atomic>
#include <climits>
#include <cstdlib>

#include "bootstrap/pmix_client.hpp"
#include "platform/error.hpp"

namespace oneside {
namespace {

bool is_set(const char* name) { return !environment_text(name).empty(); }

/// The leading number of a variable. Slurm writes "4(x2)" for two nodes of four tasks.
int number_in(const char* name) {
  const std::string text = environment_text(name);
  try {
    return static_cast<int>(parse_integer(text.substr(0, text.find_first_of("(,")), 0, INT_MAX));
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", name, error.what());
  }
}

std::string facts_in(std::initializer_list<const char*> names) {
  std::string facts;
  for (const char* const name : names)
    facts += fmt::format("{}={}\n", name, environment_text(name));
  return facts;
}

LauncherEnv slurm_step(const char* launcher) {
  return {
      launcher, number_in("SLURM_PROCID"), number_in("SLURM_STEP_NUM_TASKS"),
      number_in("SLURM_STEP_TASKS_PER_NODE"),
      facts_in({"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_SRUN_COMM_PORT"})};
}

/// Wherever it is read, so that no other node could find this one by it.
bool means_this_node(const std::string& host) {
  return host.empty() || host == "localhost" || host == "::1" || host.starts_with("127.");
}

/// The process that made every local rank's PMI socket. Remembered, as MPI_Finalize closes it.
pid_t pmi_server() {
  static std::atomic<pid_t> server = 0;
  ucred peer{};
  socklen_t size = sizeof peer;
  if (server == 0 && is_set("PMI_FD") &&
      ::getsockopt(number_in("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) {
    server = peer.pid;
  }
  if (server == 0) {
    fail(Errc::unsupported,
         "mpiexec's socket (PMI_FD) is not open in this process; call init before MPI_Finalize, or "
         "start the job with `oneside run --mpi`");
  }
  return server;
}

}  // namespace

std::string environment_text(const char* name) {
  const char* const text = std::getenv(name);
  return text != nullptr ? text : "";
}

std::optional<LauncherEnv> env_from_pmix(const Settings& settings) {
  if (!is_set("PMIX_NAMESPACE")) return std::nullopt;
  // The two usual servers also put their answers in the environment. Reading them there is much
  // quicker, and needs no PMIx library that suits both the server and the program's MPI.
  const bool may_skip_client = settings.bootstrap != BootstrapMethod::pmix;
  LauncherEnv env;
  if (may_skip_client && environment_text("PMIX_NAMESPACE").starts_with("slurm.pmix.")) {
    env = slurm_step("srun (PMIx)");
  } else if (may_skip_client && is_set("OMPI_COMM_WORLD_LOCAL_SIZE")) {
    env = {"mpirun (PMIx)", number_in("PMIX_RANK"), number_in("OMPI_COMM_WORLD_SIZE"),
           number_in("OMPI_COMM_WORLD_LOCAL_SIZE")};
  } else {
    env = ask_pmix_server(settings.pmix_library);
  }
  env.has_pmix = true;
  // Two mpiruns can choose one namespace, but not one port.
  env.job_facts =
      facts_in({"PMIX_NAMESPACE", "PMIX_SERVER_URI2", "PMIX_SERVER_URI21", "PMIX_SERVER_TMPDIR"});
  return env;
}

std::optional<LauncherEnv> env_from_pmi() {
  if (is_set("MPI_LOCALNRANKS")) {
    const pid_t server = pmi_server();
    return LauncherEnv{"mpiexec (PMI)", number_in("PMI_RANK"), number_in("PMI_SIZE"),
                       number_in("MPI_LOCALNRANKS"), fmt::format("PMI server {}", server)};
  }
  if (!is_set("PMI_RANK")) return std::nullopt;
  if (is_set("SLURM_STEP_NUM_TASKS")) return slurm_step("srun (PMI)");
  const int n_pes = number_in("PMI_SIZE");
  return LauncherEnv{"a PMI launcher", number_in("PMI_RANK"), n_pes, n_pes,
                     fmt::format("PMI server {}", pmi_server())};
}

std::optional<LauncherEnv> env_from_torchrun() {
  if (!is_set("RANK") || !is_set("WORLD_SIZE")) return std::nullopt;
  if (!is_set("MASTER_ADDR") && !is_set("MASTER_PORT")) return std::nullopt;
  LauncherEnv env{"torchrun", number_in("RANK"), number_in("WORLD_SIZE"), 0,
                  facts_in({"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID"})};
  env.first_host = environment_text("MASTER_ADDR");
  if (is_set("LOCAL_WORLD_SIZE")) env.local_pes = number_in("LOCAL_WORLD_SIZE");
  // Each node's torchrun counts its own restarts.
  if (env.local_pes >= env.n_pes) env.job_facts += facts_in({"TORCHELASTIC_RESTART_COUNT"});
  if (means_this_node(env.first_host)) env.local_pes = env.n_pes;
  return env;
}

void refuse_srun_without_pmi() {
  if (!is_set("SLURM_STEP_NUM_TASKS") || number_in("SLURM_STEP_NUM_TASKS") <= 1) return;
  fail(Errc::unsupported,
       "srun started {} tasks with no PMI; add --mpi=pmix or --mpi=pmi2, or set "
       "ONESIDE_BOOTSTRAP=none to make each a job of its own",
       number_in("SLURM_STEP_NUM_TASKS"));
}

}  // namespace oneside
