#include "bootstrap/pmix_client.hpp"

#include "platform/error.hpp"

#if ONESIDE_WITH_PMIX
#include <pmix.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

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
    library.bind(finalize_, "PMIx_Finalize");
    library.bind(error_string_, "PMIx_Error_string");
    check(init(&self_, nullptr, 0), "reach the launcher");
  }
  PmixClient(const PmixClient&) = delete;
  PmixClient& operator=(const PmixClient&) = delete;

  /// A launcher takes a client that exits without this for one that failed.
  ~PmixClient() {
    if (::getpid() == owner_) finalize_(nullptr, 0);
  }

  Placement placement() const {
    return {"PMIx", static_cast<int>(self_.rank), count(PMIX_JOB_SIZE), count(PMIX_LOCAL_SIZE)};
  }

 private:
  void check(pmix_status_t status, const char* action) const {
    if (status == PMIX_SUCCESS) return;
    fail(Errc::system,
         "PMIx cannot {}: {}; set ONESIDE_PMIX_LIBRARY to the launcher's own PMIx library", action,
         error_string_(status));
  }

  int count(const char* key) const {
    pmix_proc_t job = self_;
    job.rank = PMIX_RANK_WILDCARD;
    pmix_value_t* value = nullptr;
    check(get_(&job, key, nullptr, 0, &value), "tell the size of the job");
    const std::unique_ptr<pmix_value_t, void (*)(void*)> owner(value, std::free);
    return static_cast<int>(value->data.uint32);
  }

  decltype(&PMIx_Get) get_ = nullptr;
  decltype(&PMIx_Finalize) finalize_ = nullptr;
  decltype(&PMIx_Error_string) error_string_ = nullptr;
  pmix_proc_t self_{};
  pid_t owner_ = ::getpid();
};

}  // namespace

Placement ask_pmix_server(const std::string& library) {
  static const PmixClient client(open_pmix(library));
  return client.placement();
}
#else
Placement ask_pmix_server(const std::string& /*library*/) {
  fail(Errc::unsupported, "Oneside was built without PMIx; install its headers and build again");
}
#endif

}  // namespace oneside
