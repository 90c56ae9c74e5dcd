#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "bootstrap/socket.hpp"
#include "bootstrap/ticket.hpp"
#include "platform/descriptor.hpp"

namespace oneside {

/// The PEs of one job on one machine, joined by Unix sockets to PE 0. It carries what shared memory
/// cannot: the first words, descriptors, and the news that a PE has gone.
///
/// The exchanges are collective, for one thread at a time, and throw Errc::peer_lost if a PE ends.
class Meeting {
 public:
  /// Returns once every PE has come. After `timeout` (0 is for ever) throws Errc::timeout, listing
  /// those who have not.
  Meeting(const Ticket& ticket, Seconds timeout);

  int pe() const { return pe_; }
  int n_pes() const { return n_pes_; }

  /// Every PE's `mine`, all of one size, in the order of the PEs.
  void allgather_bytes(std::span<const std::byte> mine, std::span<std::byte> all);

  template <class T>
  std::vector<T> allgather(const T& mine) {
    std::vector<T> all(n_pes_);
    allgather_bytes(std::as_bytes(std::span(&mine, 1)), std::as_writable_bytes(std::span(all)));
    return all;
  }

  /// A copy of PE 0's `file` for every PE; empty everywhere if PE 0's is.
  Descriptor broadcast(const Descriptor& file);

  /// A copy of every PE's `mine`, in the order of the PEs; empty where that PE's is.
  std::vector<Descriptor> exchange(const Descriptor& mine);

  /// A socket that shows POLLRDHUP once `pe` has ended or left. Poll it; never read it.
  struct Link {
    int pe;
    int socket;
  };
  /// On PE 0 a link to every other PE, elsewhere the link to PE 0.
  std::vector<Link> links() const;

 private:
  /// Ends the meeting, for everyone, unless a transfer with `pe` succeeded.
  void expect(bool transferred, int pe) const;

  int pe_;
  int n_pes_;
  std::vector<Socket> sockets_;  ///< By PE, as in links().
};

}  // namespace oneside
