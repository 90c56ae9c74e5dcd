#include "transport/libfabric/libfabric_library.hpp"

#include <algorithm>
#include <array>
#include <csignal>

#include "platform/dynamic_library.hpp"
#include "platform/error.hpp"
#include "transport/libfabric/libfabric_nic.hpp"

namespace oneside::network {
namespace {

/// Distributions link it with PSM's library, which takes these signals as it is loaded.
DynamicLibrary load_keeping_handlers(const std::string& name) {
  constexpr std::array kSignals{SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM};
  std::array<struct sigaction, kSignals.size()> handlers{};
  for (size_t i = 0; i < kSignals.size(); ++i) ::sigaction(kSignals[i], nullptr, &handlers[i]);
  DynamicLibrary library(name);
  for (size_t i = 0; i < kSignals.size(); ++i) ::sigaction(kSignals[i], &handlers[i], nullptr);
  return library;
}

LibfabricLibrary load_libfabric(const std::string& path) {
  LibfabricLibrary functions{};
  try {
    const DynamicLibrary library = load_keeping_handlers(path.empty() ? "libfabric.so.1" : path);
    // Later versions of these three take structures that have grown.
    library.bind(functions.getinfo, "fi_getinfo", "FABRIC_1.3");
    library.bind(functions.freeinfo, "fi_freeinfo", "FABRIC_1.3");
    library.bind(functions.dupinfo, "fi_dupinfo", "FABRIC_1.3");
    library.bind(functions.fabric, "fi_fabric", "FABRIC_1.1");
    library.bind(functions.strerror, "fi_strerror");
    functions.version = library.call<uint32_t>("fi_version");
  } catch (const Error& error) {
    fail(Errc::unsupported,
         "cannot load libfabric ({}); install libfabric1, or name it in "
         "ONESIDE_LIBFABRIC_LIBRARY",
         error.what());
  }
  functions.api_version = std::min(functions.version, kFirstApiWithDmaBuf);
  return functions;
}

}  // namespace

const LibfabricLibrary& libfabric(const std::string& path) {
  static const LibfabricLibrary functions = load_libfabric(path);
  return functions;
}

std::string libfabric_version(const Settings& settings) {
  const uint32_t version = libfabric(settings.libfabric_library).version;
  return fmt::format("libfabric {}.{}", FI_MAJOR(version), FI_MINOR(version));
}

}  // namespace oneside::network
