#include "bootstrap/pmix_client.hpp"

#include <dlfcn.h>

#include "bootstrap/status.hpp"

#if ONESIDE_WITH_PMIX
#include <pmix.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <future>
#include <memory>

#include "platform/call_hooks.hpp"
#include "platform/dynamic_library.hpp"
#endif

namespace oneside {

#if ONESIDE_WITH_PMIX
namespace {

DynamicLibrary open_pmix(const std::string& library) {
  try {
    return DynamicLibrary(library.empty() ? "libpmix.so.2" : library);
  } catch (const Error& error) {
    fail(Errc::unsupported, "cannot load PMIx ({}); install it or set ONESIDE_PMIX_LIBRARY",
         error.what());
  }
}

class PmixClient {
 public:
  explicit PmixClient(const DynamicLibrary& library) {
    decltype(&PMIx_Init) init = nullptr;
    library.bind(init, "PMIx_Init");
    library.bind(get_, "PMIx_Get");
    library.bind(put_, "PMIx_Put");
    library.bind(commit_, "PMIx_Commit");
    library.bind(fence_, "PMIx_Fence_nb");
    library.bind(finalize_, "PMIx_Finalize");
    library.bind(error_string_, "PMIx_Error_string");
    check(init(&self_, nullptr, 0), "reach the launcher");
    connected = this;
  }
  PmixClient(const PmixClient&) = delete;
  PmixClient& operator=(const PmixClient&) = delete;

  ~PmixClient() { leave(); }

  /// A launcher takes a client that exits without this for one that failed.
  void leave() const {
    if (::getpid() == owner_ && connected.exchange(nullptr) != nullptr) finalize_(nullptr, 0);
  }
  static inline std::atomic<const PmixClient*> connected = nullptr;

  LauncherEnv env() const {
    return {"PMIx", static_cast<int>(self_.rank), count(PMIX_JOB_SIZE), count(PMIX_LOCAL_SIZE)};
  }

  RootAddress root_address(const Settings& settings) const {
    RootAddress root = RootAddress::make(settings);
    if (self_.rank == 0) {
      pmix_value_t value{};
      value.type = PMIX_BYTE_OBJECT;
      value.data.bo = {reinterpret_cast<char*>(&root), sizeof root};
      check(put_(PMIX_GLOBAL, kRootKey, &value), "store the job's address");
    }
    check(commit_(), "store the job's address");
    fence(settings.init_timeout);
    if (self_.rank == 0) return root;
    const Value value = get(0, kRootKey, "fetch the job's address");
    const std::unique_ptr<char, void (*)(void*)> bytes(value->data.bo.bytes, std::free);
    if (value->data.bo.size != sizeof root) {
      fail(Errc::unsupported, "PE 0 has another version of Oneside; give every PE the same");
    }
    std::memcpy(&root, bytes.get(), sizeof root);
    return root;
  }

 private:
  using Value = std::unique_ptr<pmix_value_t, void (*)(void*)>;
  static constexpr pmix_key_t kRootKey = "oneside.root";

  /// Waits for every rank, and brings what they have stored to this node.
  void fence(Seconds timeout) const {
    // A fence cannot be cancelled, so what it uses must outlive a wait that is given up.
    static pmix_info_t collect{};
    std::strcpy(collect.key, PMIX_COLLECT_DATA);
    collect.value.type = PMIX_BOOL;
    collect.value.data.flag = true;
    auto* const done = new std::promise<pmix_status_t>;
    std::future<pmix_status_t> result = done->get_future();
    const auto finish = [](pmix_status_t status, void* promise) {
      std::unique_ptr<std::promise<pmix_status_t>>(
          static_cast<std::promise<pmix_status_t>*>(promise))
          ->set_value(status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status);
    };
    const pmix_status_t begun = fence_(nullptr, 0, &collect, 1, finish, done);
    if (begun != PMIX_SUCCESS) finish(begun, done);
    const Deadline deadline = Deadline::within(timeout);
    while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
      CallHooks::consult();
      if (deadline.passed()) throw missing_ranks(count(PMIX_JOB_SIZE), timeout);
    }
    check(result.get(), "wait for the other PEs");
  }

  Value get(pmix_rank_t rank, const char* key, const char* action) const {
    pmix_proc_t owner = self_;
    owner.rank = rank;
    pmix_value_t* value = nullptr;
    check(get_(&owner, key, nullptr, 0, &value), action);
    return {value, std::free};
  }

  void check(pmix_status_t status, const char* action) const {
    if (status == PMIX_SUCCESS) return;
    fail(Errc::system,
         "PMIx cannot {}: {}; set ONESIDE_PMIX_LIBRARY to the launcher's own PMIx library", action,
         error_string_(status));
  }

  int count(const char* key) const {
    return static_cast<int>(get(PMIX_RANK_WILDCARD, key, "tell the size of the job")->data.uint32);
  }

  decltype(&PMIx_Get) get_ = nullptr;
  decltype(&PMIx_Put) put_ = nullptr;
  decltype(&PMIx_Commit) commit_ = nullptr;
  decltype(&PMIx_Fence_nb) fence_ = nullptr;
  decltype(&PMIx_Finalize) finalize_ = nullptr;
  decltype(&PMIx_Error_string) error_string_ = nullptr;
  pmix_proc_t self_{};
  pid_t owner_ = ::getpid();
};

const PmixClient& client(const std::string& library) {
  static const PmixClient the_client(open_pmix(library));
  return the_client;
}

}  // namespace

LauncherEnv ask_pmix_server(const std::string& library) {
  static const LauncherEnv env = client(library).env();
  return env;
}

RootAddress root_address_from_pmix(const Settings& settings) {
  static const RootAddress root = client(settings.pmix_library).root_address(settings);
  return root;
}

void leave_pmix_server() {
  if (const PmixClient* const client = PmixClient::connected) client->leave();
}
#else
namespace {

[[noreturn]] void fail_for_no_pmix() {
  fail(Errc::unsupported, "Oneside was built without PMIx; install its headers and build again");
}

}  // namespace

LauncherEnv ask_pmix_server(const std::string& /*library*/) { fail_for_no_pmix(); }

RootAddress root_address_from_pmix(const Settings& /*settings*/) { fail_for_no_pmix(); }

void leave_pmix_server() {}
#endif

void leave_pmix_server_early() {
  // MPI may yet need PMIx, which does not start twice in a process.
  if (::dlsym(RTLD_DEFAULT, "MPI_Init") == nullptr) leave_pmix_server();
}

}  // namespace oneside
