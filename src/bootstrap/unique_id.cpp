#include <cstring>

#include "bootstrap/offer.hpp"
#include "bootstrap/socket.hpp"
#include "bootstrap/ticket.hpp"

namespace oneside {
namespace {

constexpr std::array<char, 8> kMark = {'o', 'n', 'e', 's', 'i', 'd', 'e', '1'};

struct UniqueId {
  std::array<char, 8> mark;
  Offer offer;
};
static_assert(sizeof(UniqueId) <= kUniqueIdBytes);

}  // namespace

void make_unique_id(std::span<std::byte, kUniqueIdBytes> id) {
  const UniqueId contents{kMark, Offer::make()};
  std::memset(id.data(), 0, id.size());
  std::memcpy(id.data(), &contents, sizeof contents);
}

Ticket ticket_from_unique_id(std::span<const std::byte, kUniqueIdBytes> id, int pe, int n_pes,
                             const Settings& settings) {
  UniqueId contents{};
  std::memcpy(writable_bytes_of(contents).data(), id.data(), sizeof contents);
  if (contents.mark != kMark) {
    fail(Errc::invalid_argument,
         "this is not a unique id of Oneside's; call nvshmemx_get_uniqueid on one PE and give "
         "every PE a copy of the result");
  }
  if (n_pes > 1) require_one_machine(contents.offer.machine, Machine::here());
  return {pe, n_pes, contents.offer.token, settings.node_size, "a unique id"};
}

}  // namespace oneside
