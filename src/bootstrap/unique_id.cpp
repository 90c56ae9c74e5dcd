#include <cstring>

#include "bootstrap/bootstrap_info.hpp"
#include "bootstrap/root_address.hpp"
#include "bootstrap/socket.hpp"

namespace oneside {
namespace {

constexpr std::array<char, 8> kMark = {'o', 'n', 'e', 's', 'i', 'd', 'e', '2'};

/// As good as for ever, and still a time that a clock can hold.
constexpr std::chrono::years kNever{100};

/// An id cannot know where its PEs will be, but their launcher may.
Seconds network_delay(int pe, int n_pes, const Settings& settings) {
  const std::optional<LaunchedJob> job = launched_job(settings);
  if (job && job->spans_nodes) return {};
  if (job && job->info && job->pe == pe && job->n_pes == n_pes) return kNever;
  return kLocalGracePeriod;
}

struct UniqueId {
  std::array<char, 8> mark;
  RootAddress root;
};
static_assert(sizeof(UniqueId) <= kUniqueIdBytes);

}  // namespace

void make_unique_id(std::span<std::byte, kUniqueIdBytes> id) {
  const UniqueId contents{kMark, RootAddress::make(Settings::from_environment())};
  std::memset(id.data(), 0, id.size());
  std::memcpy(id.data(), &contents, sizeof contents);
}

BootstrapInfo bootstrap_info_from_unique_id(std::span<const std::byte, kUniqueIdBytes> id, int pe,
                                            int n_pes, const Settings& settings) {
  UniqueId contents{};
  std::memcpy(writable_bytes_of(contents).data(), id.data(), sizeof contents);
  if (contents.mark != kMark) {
    fail(Errc::invalid_argument,
         "this is not a unique id from Oneside; call nvshmemx_get_uniqueid on one PE and give "
         "every PE a copy of the result");
  }
  BootstrapInfo info = contents.root.to_info(pe, n_pes, true, "a unique id", settings);
  if (info.rendezvous && info.rendezvous->here.id == contents.root.node) {
    info.rendezvous->network_delay = network_delay(pe, n_pes, settings);
  }
  return info;
}

}  // namespace oneside
