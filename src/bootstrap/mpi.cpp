#include <cstdlib>
#include <cstring>
#include <future>

#include "bootstrap/bootstrap.hpp"
#include "bootstrap/root_address.hpp"
#include "bootstrap/status.hpp"
#include "platform/dynamic_library.hpp"

// There is no mpi.h here. MPIs have one of two binary interfaces: Open MPI's, whose handles are
// pointers to named objects, and MPICH's, whose handles are fixed integers.

namespace oneside {
namespace {

using namespace std::chrono_literals;

constexpr const char* kAnyMpiDefines = "MPI_Initialized";

template <class Handle>
struct Abi {
  Handle world;
  Handle null_communicator;
  Handle byte;
  Handle bit_or;
  void* ignore_status;
};

bool query(const DynamicLibrary& mpi, const char* function) {
  int flag = 0;
  mpi.call<int>(function, &flag);
  return flag != 0;
}

void check(int result, const char* call) {
  if (result != 0) fail(Errc::system, "{} failed with MPI error {}", call, result);
}

/// MPI_Finalize waits for the other ranks, so a rank that is failing must not call it.
void finalize_on_success(int status, void* owner) {
  if (status != 0 || reinterpret_cast<intptr_t>(owner) != ::getpid()) return;
  const std::optional<DynamicLibrary> mpi = DynamicLibrary::defining(kAnyMpiDefines);
  if (mpi && !query(*mpi, "MPI_Finalized")) mpi->call<int>("MPI_Finalize");
}

void ensure_running(const DynamicLibrary& mpi) {
  if (query(mpi, "MPI_Finalized")) {
    fail(Errc::invalid_argument, "MPI has been finalised; call init before MPI_Finalize");
  }
  if (query(mpi, "MPI_Initialized")) return;
  check(mpi.call<int, int*, char***>("MPI_Init", nullptr, nullptr), "MPI_Init");
  ::on_exit(finalize_on_success, reinterpret_cast<void*>(intptr_t{::getpid()}));
}

void require_mpich_family(const DynamicLibrary& mpi) {
  std::string version(8192 + 1, '\0');  // MPICH's MPI_MAX_LIBRARY_VERSION_STRING
  int length = 0;
  mpi.call<int>("MPI_Get_library_version", version.data(), &length);
  for (const char* const family : {"MPICH", "MVAPICH", "Intel"}) {
    if (version.find(family) != std::string::npos) return;
  }
  fail(Errc::unsupported,
       "this MPI ({}) is like neither Open MPI nor MPICH; start from a unique id",
       version.substr(0, version.find_first_of(std::string_view("\n\0", 2))));
}

/// MPI cannot say who has not joined a collective. So if the communicator is the launcher's whole
/// job, on one node, its ranks also run a rendezvous of their own, and that fails with a list of
/// the missing.
std::future<void> start_arrival_check(int rank, int size, const Settings& settings) {
  const std::optional<LaunchedJob> launched = launched_job(settings);
  if (!launched || !launched->info || launched->n_pes != size) return {};
  BootstrapInfo job = *launched->info;
  if (job.pe != rank) job.launcher.reset();
  job.pe = rank;
  return std::async(std::launch::async, [info = job, timeout = settings.init_timeout] {
    const Bootstrap everyone(info, timeout);
  });
}

/// What each rank gives to a bitwise or, which then tells all of them how to find each other.
struct Vote {
  RootAddress root;  ///< Zeros but on rank 0.
  NodeId node;
  NodeId inverse;  ///< Of that, so that the result has a bit in both if two nodes differ in it.

  static Vote of(int rank, const Settings& settings) {
    Vote vote{rank == 0 ? RootAddress::make(settings) : RootAddress{}, Node::here().id, {}};
    std::ranges::transform(vote.node, vote.inverse.begin(), std::bit_not<uint8_t>());
    return vote;
  }
  bool spans_nodes() const {
    return !std::ranges::equal(node, inverse, {}, std::bit_not<uint8_t>());
  }
};

template <class Handle>
BootstrapInfo agree(const DynamicLibrary& mpi, const Abi<Handle>& abi, const void* chosen,
                    const Settings& settings) {
  Handle communicator = abi.world;
  if (chosen != nullptr) std::memcpy(&communicator, chosen, sizeof communicator);
  if (communicator == abi.null_communicator || communicator == Handle{}) {
    fail(Errc::invalid_argument, "the MPI communicator is null; call init only on its members");
  }
  int rank = 0;
  int size = 0;
  int world_size = 0;
  check(mpi.call<int>("MPI_Comm_rank", communicator, &rank), "MPI_Comm_rank");
  check(mpi.call<int>("MPI_Comm_size", communicator, &size), "MPI_Comm_size");
  check(mpi.call<int>("MPI_Comm_size", abi.world, &world_size), "MPI_Comm_size");
  if (world_size == 1 && settings.n_pes > 1) {
    fail(Errc::invalid_argument,
         "MPI sees each of the {} PEs as a job of its own; start it with `oneside run --mpi`",
         settings.n_pes);
  }

  // A collective cannot be cancelled, so if this one is abandoned its buffers are never freed.
  auto* const votes = new std::array<Vote, 2>{Vote::of(rank, settings)};
  Handle request{};
  check(mpi.call<int, const void*, void*>("MPI_Iallreduce", &votes->front(), &votes->back(),
                                          int{sizeof(Vote)}, abi.byte, abi.bit_or, communicator,
                                          &request),
        "MPI_Iallreduce");
  std::future<void> arrival_check = start_arrival_check(rank, size, settings);
  const Deadline deadline =
      arrival_check.valid() ? Deadline() : Deadline::within(settings.init_timeout);
  Seconds pause = 10us;
  for (int done = 0; done == 0; pause = std::min<Seconds>(1.1 * pause, 1ms)) {
    if (arrival_check.valid() && arrival_check.wait_for(0s) == std::future_status::ready)
      arrival_check.get();
    if (deadline.passed()) throw missing_ranks(size, settings.init_timeout);
    Deadline::after(pause).sleep();
    check(mpi.call<int>("MPI_Test", &request, &done, abi.ignore_status), "MPI_Test");
  }
  const Vote all = std::unique_ptr<std::array<Vote, 2>>(votes)->back();
  if (arrival_check.valid()) arrival_check.get();
  return all.root.to_info(rank, size, all.spans_nodes(), "an MPI communicator", settings);
}

}  // namespace

bool program_has_mpi() { return DynamicLibrary::defining(kAnyMpiDefines).has_value(); }

BootstrapInfo bootstrap_info_from_mpi(const void* communicator, const Settings& settings) {
  const std::optional<DynamicLibrary> mpi = DynamicLibrary::defining(kAnyMpiDefines);
  if (!mpi) {
    fail(Errc::unsupported,
         "the program has loaded no MPI; link it to a shared MPI library, or start from a unique "
         "id");
  }
  ensure_running(*mpi);
  if (void* const world = mpi->find("ompi_mpi_comm_world")) {
    const Abi<void*> open_mpi{world, mpi->find("ompi_mpi_comm_null"), mpi->find("ompi_mpi_byte"),
                              mpi->find("ompi_mpi_op_bor"), nullptr};
    return agree(*mpi, open_mpi, communicator, settings);
  }
  require_mpich_family(*mpi);
  const Abi<int> mpich{0x44000000, 0x04000000, 0x4c00010d, 0x58000008, reinterpret_cast<void*>(1)};
  return agree(*mpi, mpich, communicator, settings);
}

}  // namespace oneside
