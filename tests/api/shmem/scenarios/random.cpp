// A seeded sequence of calls. Every PE draws the same numbers and keeps a model of all PEs' memory.

#include <algorithm>
#include <cstdlib>
#include <random>
#include <vector>

#include "api/shmem/scenarios/scenario.hpp"

namespace oneside::testing {
namespace {

using Word = uint32_t;
using Words = std::vector<Word>;

struct Buffer {
  Word* real;
  std::vector<Words> model;  ///< By PE.
};

class Sequence {
 public:
  explicit Sequence(unsigned seed) : random_(seed) {}

  void run(int steps) {
    static Word fixed[kMostWords];
    Buffer buffers[2] = {{fixed, {}}, {nullptr, {}}};
    for (int step = 0; step < steps; ++step) {
      // Sizes on both sides of where the algorithms change.
      words_ = 3 * npes + below(size_t{1} << (3 + below(12)));
      buffers[1].real = static_cast<Word*>(shmem_realloc(buffers[1].real, words_ * sizeof(Word)));
      for (Buffer& buffer : buffers) fill(buffer);
      shmem_barrier_all();
      const size_t first = below(2);
      if (below(3) == 0) {
        transfer(buffers[first], buffers[1 - first]);
      } else {
        collective(buffers[first], buffers[1 - first]);
      }
      shmem_barrier_all();
      for (const Buffer& buffer : buffers) {
        CHECK(std::equal(buffer.real, buffer.real + words_, buffer.model[me].begin()));
      }
    }
  }

 private:
  static constexpr size_t kMostWords = 1 << 15;

  size_t below(size_t limit) { return random_() % limit; }

  void fill(Buffer& buffer) {
    buffer.model.assign(npes, Words(words_));
    for (Words& copy : buffer.model) {
      Word value = random_();
      for (Word *at = copy.data(), *end = at + words_; at != end; ++at) *at = value += 0x9e3779b1U;
    }
    std::ranges::copy(buffer.model[me], buffer.real);
  }

  void transfer(Buffer& dest, const Buffer& source) {
    const int from = below(npes);
    const int to = below(npes);
    const size_t kind = below(4);
    const size_t to_stride = kind < 2 ? 1 : 1 + below(3);
    const size_t from_stride = kind < 2 ? 1 : 1 + below(3);
    const size_t offset = below(words_);
    const size_t count = below((words_ - offset) / std::max(to_stride, from_stride) + 1);
    Word* const target = dest.real + offset;
    if (me == from && kind == 0) shmem_put_nbi(target, source.real, count, to);
    if (me == to && kind == 1) shmem_get_nbi(target, source.real, count, from);
    if (me == from && kind == 2) shmem_iput(target, source.real, to_stride, from_stride, count, to);
    if (me == to && kind == 3) shmem_iget(target, source.real, to_stride, from_stride, count, from);
    for (size_t i = 0; i < count; ++i) {
      dest.model[to][offset + i * to_stride] = source.model[from][i * from_stride];
    }
  }

  /// Over a random active set, or over the team of the same PEs.
  void collective(Buffer& dest, const Buffer& source) {
    static long sync[SHMEM_SYNC_SIZE];
    static Word work[kMostWords];
    const bool whole = below(3) == 0;
    const int start = whole ? 0 : below(npes);
    const int log = whole ? 0 : below(2);
    const int size = whole ? npes : 1 + below(((npes - 1 - start) >> log) + 1);
    const bool old = below(2) == 0;
    const size_t kind = below(5);
    const int root = below(size);
    const size_t count = below(words_ / (kind < 2 ? 1 : size) + 1);
    shmem_team_t team;
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, start, 1 << log, size, nullptr, 0, &team) ==
          0);
    if (team == SHMEM_TEAM_INVALID) return;

    const int rank = shmem_team_my_pe(team);
    const auto of = [&](int member) { return source.model[start + (member << log)].begin(); };
    Word* const to = dest.real;
    const Word* const from = source.real;
    auto expected = dest.model[me].begin();
    if (kind == 0) {
      old ? shmem_broadcast32(to, from, count, root, start, log, size, sync)
          : void(shmem_broadcast(team, to, from, count, root));
      if (!old || rank != root) std::copy_n(of(root), count, expected);
    } else if (kind == 1) {
      old ? shmem_uint_xor_to_all(to, from, count, start, log, size, work, sync)
          : void(shmem_xor_reduce(team, to, from, count));
      std::fill_n(expected, count, 0);
      for (int member = 0; member < size; ++member) {
        std::transform(expected, expected + count, of(member), expected, std::bit_xor<>());
      }
    } else if (kind == 2) {
      old ? shmem_collect32(to, from, count / (1 + rank), start, log, size, sync)
          : void(shmem_collect(team, to, from, count / (1 + rank)));
      for (int member = 0; member < size; ++member) {
        expected = std::copy_n(of(member), count / (1 + member), expected);
      }
    } else {
      old ? (kind == 3 ? shmem_fcollect32 : shmem_alltoall32)(to, from, count, start, log, size,
                                                              sync)
          : void((kind == 3 ? shmem_uint_fcollect : shmem_uint_alltoall)(team, to, from, count));
      for (int member = 0; member < size; ++member) {
        expected = std::copy_n(of(member) + (kind == 3 ? 0 : rank * count), count, expected);
      }
    }
    shmem_team_destroy(team);
  }

  std::mt19937 random_;
  size_t words_ = 0;
};

SCENARIO(random_sequence) {
  const char* const seed = std::getenv("TEST_SEED");
  Sequence(seed != nullptr ? std::atoi(seed) : npes).run(150);
}

}  // namespace
}  // namespace oneside::testing
