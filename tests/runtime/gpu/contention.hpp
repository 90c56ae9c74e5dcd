#pragma once

#include <cstdint>

namespace oneside::testing {

/// Threads of up to four PEs contend for PE 0's words: one of each width for each game. Those that
/// do not map PE 0 play `rounds`, and the others for as long as that takes.
struct Contest {
  enum Game { kTickets, kAdds, kSwaps, kCompareSwaps, kBits, kSets, kGames };
  static constexpr unsigned kWords = 2 * kGames;
  static constexpr unsigned kPlayers = 8;  ///< Of each PE, for each word.

  /// Sums over one PE's players, of what they put into a word and got out of it.
  struct Score {
    unsigned long long given;
    unsigned long long taken;
    unsigned long long faults;
  };

  // Symmetric.
  uint64_t* words;
  Score* scores;
  uint64_t* finished;  ///< Counts the far players. PE 0 polls it with its own loads.

  uint64_t far_players;
  uint32_t rounds;
};

void launch_contest(const Contest& contest, bool fills_the_gpu);

}  // namespace oneside::testing
