#include "transport/ucx/ucx_library.hpp"

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <sstream>

#include "platform/dynamic_library.hpp"
#include "platform/error.hpp"
#include "transport/ucx/ucx_channel.hpp"

namespace oneside::network {
namespace {

/// As it loads, UCX takes over these signals. The program's handlers are put back.
class SignalKeeper {
 public:
  SignalKeeper() {
    for (size_t i = 0; i < kSignals.size(); ++i) ::sigaction(kSignals[i], nullptr, &actions_[i]);
  }
  SignalKeeper(const SignalKeeper&) = delete;
  SignalKeeper& operator=(const SignalKeeper&) = delete;
  ~SignalKeeper() {
    for (size_t i = 0; i < kSignals.size(); ++i) ::sigaction(kSignals[i], &actions_[i], nullptr);
  }

 private:
  static constexpr std::array kSignals{SIGHUP, SIGILL, SIGSEGV, SIGBUS, SIGFPE};
  std::array<struct sigaction, kSignals.size()> actions_{};
};

/// The start of what `print` writes to a stream.
template <class Print>
std::string printed(Print print) {
  std::array<char, 16384> text{};
  if (FILE* const stream = ::fmemopen(text.data(), text.size() - 1, "w")) {
    print(stream);
    std::fclose(stream);
  }
  return text.data();
}

}  // namespace

UcxLibrary::UcxLibrary(const std::string& path) {
  try {
    const SignalKeeper keeper;
    const DynamicLibrary library(path.empty() ? "libucp.so.0" : path);
#define ONESIDE_BIND(name) library.bind(name, #name);
    ONESIDE_UCX_FUNCTIONS(ONESIDE_BIND)
#undef ONESIDE_BIND
    unsigned major = 0;
    unsigned minor = 0;
    unsigned release = 0;
    ucp_get_version(&major, &minor, &release);
    version = fmt::format("{}.{}.{}", major, minor, release);
    if (major == 1 && minor < 13) fail(Errc::unsupported, "this UCX is {}", version);
    if (major > 1 || minor >= 17) tcp_prefix = "TCP_";
    skips_bridges = major > 1 || minor >= 16;
    enters_primary_context = major > 1 || minor >= 19;
  } catch (const Error& error) {
    fail(Errc::unsupported,
         "{}; PEs on different nodes need UCX 1.13 or later, so install it (libucx0) or set "
         "ONESIDE_UCX_LIBRARY",
         error.what());
  }
}

void UcxLibrary::check(ucs_status_t status, std::string_view action) const {
  if (status == UCS_OK) return;
  fail(Errc::system,
       "cannot {}: UCX says \"{}\"; check UCX_TLS and UCX_NET_DEVICES against `ucx_info -d`",
       action, ucs_status_string(status));
}

std::string UcxLibrary::lanes_of(ucp_ep_h endpoint) const {
  // A lane's line is "# lane[0]: 1:tcp/lo.0 md[1] ...".
  std::string lanes;
  std::istringstream words(printed([&](FILE* to) { ucp_ep_print_info(endpoint, to); }));
  for (std::string word; words >> word;) {
    if (!word.starts_with("lane[") || !(words >> word)) continue;
    const size_t begin = word.find(':') + 1;
    const std::string rail = word.substr(begin, word.rfind('.') - begin);
    if (lanes.find(rail) == std::string::npos) lanes += (lanes.empty() ? "" : ", ") + rail;
  }
  return lanes;
}

uint64_t UcxLibrary::rdma_domains_of(ucp_ep_h endpoint) const {
  // Such a lane's line is "# lane[1]: 7:rc_mlx5/mlx5_0:1.0 md[4] -> md[4]/ib rma_bw#0".
  uint64_t domains = 0;
  std::istringstream lines(printed([&](FILE* to) { ucp_ep_print_info(endpoint, to); }));
  for (std::string line; std::getline(lines, line);) {
    const size_t domain = line.find(" md[");
    if (domain == std::string::npos || line.find(" rma_bw#") == std::string::npos) continue;
    domains |= uint64_t{1} << std::stoul(line.substr(domain + 4)) % 64;
  }
  return domains;
}

uint64_t UcxLibrary::domains_of(ucp_context_h context, ucp_mem_h registration) const {
  // A packed key starts with them, in a form that all versions must agree on.
  uint64_t domains = 0;
  void* key = nullptr;
  size_t bytes = 0;
  if (ucp_rkey_pack(context, registration, &key, &bytes) != UCS_OK) return 0;
  if (bytes >= sizeof domains) std::memcpy(&domains, key, sizeof domains);
  ucp_rkey_buffer_release(key);
  return domains;
}

std::string UcxLibrary::transports_in(const ucp_config_t* config) const {
  constexpr std::string_view kStart = "UCX_TLS=";
  std::istringstream lines(
      printed([&](FILE* to) { ucp_config_print(config, to, "", UCS_CONFIG_PRINT_CONFIG); }));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kStart)) return line.substr(kStart.size());
  }
  return "all";
}

std::string UcxLibrary::resources_of(ucp_context_h context) const {
  // A device's line is "# resource 1 : md 1 dev 1 flags -- tcp/lo".
  std::string resources = " ";
  std::istringstream lines(printed([&](FILE* to) { ucp_context_print_info(context, to); }));
  for (std::string line; std::getline(lines, line);) {
    if (line.find(" resource ") != std::string::npos)
      resources += line.substr(line.rfind(' ') + 1) + " ";
  }
  return resources;
}

std::string ucx_version(const std::string& library) { return UcxLibrary(library).version; }

}  // namespace oneside::network
