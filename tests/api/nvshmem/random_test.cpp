#include <algorithm>

#include "api/nvshmem/harness/job.hpp"
#include "api/nvshmem/harness/programs.hpp"

// Random programs on random blocks, whose data flows from each call into later ones. They follow
// from a seed: `--gtest_random_seed=N` tries others.

namespace oneside::testing {
namespace {

class RandomProgram {
 public:
  explicit RandomProgram(uint64_t seed) : dice_(seed) {}

  ~RandomProgram() {
    for (const Block& block : blocks_) nvshmem_free(block.base);
    nvshmem_team_destroy(part_.handle);
  }

  /// Changes the blocks and the team, then makes some calls, each PE in a form of its own.
  std::string run_phase() {
    while (!blocks_.empty() && dice_.below(2) == 0) free_block();
    while (blocks_.size() < 3 || dice_.below(3) == 0) allocate_block();
    nvshmem_team_destroy(part_.handle);
    const int stride = 1 + dice_.below(3);
    const int start = dice_.below(n_pes());
    part_ =
        split(Team::world(), start, stride, 1 + dice_.below(1 + (n_pes() - 1 - start) / stride));

    for (int step = 0; step < 25; ++step) {
      if (dice_.below(2) == 0) {
        add_collective();
      } else {
        add_transfers();
      }
    }
    std::vector<RunConfig> configs(n_pes());
    for (RunConfig& config : configs)
      config = {dice_.pick(available()), {1U + static_cast<unsigned>(dice_.below(300))}};
    return trial_.check(configs[me()]);
  }

 private:
  struct Block {
    char* base;
    size_t bytes;
  };

  void allocate_block() {
    const size_t bytes = 256 + dice_.below(size_t{256} << dice_.below(10));
    const size_t how = dice_.below(3);
    void* const base = how == 0   ? nvshmem_calloc(bytes, 1)
                       : how == 1 ? nvshmem_malloc(bytes)
                                  : nvshmem_align(size_t{16} << dice_.below(12), bytes);
    if (base == nullptr) throw std::runtime_error("an allocation failed");
    blocks_.push_back({static_cast<char*>(base), bytes});
    trial_.adopt(blocks_.back().base, bytes, how == 0);
  }

  void free_block() {
    const auto block = blocks_.begin() + dice_.below(blocks_.size());
    trial_.forget(block->base);
    nvshmem_free(block->base);
    blocks_.erase(block);
  }

  /// A call that every form has, between two blocks that hold `spread` times its count.
  Call random_call(Family wanted, size_t spread) {
    Name name{};
    do {
      name = dice_.pick(names(Form::warp));
    } while (family(name.op) != wanted || (name.op >= Op::and_reduce && !is_integer(name.type)));
    const size_t size = size_of(name.type);
    const size_t first = dice_.below(blocks_.size());
    const Block dest = blocks_[first];
    const Block source = blocks_[(first + 1 + dice_.below(blocks_.size() - 1)) % blocks_.size()];
    const size_t most = std::min(dest.bytes, source.bytes) / size / spread;
    const size_t count = dice_.below(1 + (most >> dice_.below(4)));
    const auto somewhere = [&](Block block) {
      return block.base + size * dice_.below(1 + block.bytes / size - count * spread);
    };
    return {name.op, name.type, somewhere(dest), somewhere(source), count};
  }

  void add_collective() {
    const Team team = dice_.below(3) == 0 ? part_ : Team::world();
    Call call = random_call(Family::collective, team.members.size());
    call.pe = dice_.below(team.members.size());
    const bool may_be_in_place =
        call.op == Op::broadcast || (call.op >= Op::and_reduce && call.op <= Op::prod_reduce);
    if (may_be_in_place && dice_.below(3) == 0) call.dest = call.source;
    trial_.collective(call, team);
  }

  void add_transfers() {
    const size_t spread = 1 + dice_.below(3);
    Call call = random_call(Family::transfer, spread);
    call.dest_stride = 1 + dice_.below(spread);
    call.source_stride = 1 + dice_.below(spread);
    call.signal = signal_;
    call.value = dice_.bits();
    call.how = dice_.below(2) == 0 ? NVSHMEM_SIGNAL_SET : NVSHMEM_SIGNAL_ADD;
    trial_.barrier();
    trial_.ring(call, dice_.below(n_pes()));
    trial_.barrier();
  }

  Dice dice_;
  Trial trial_;
  char* signal_ = trial_.take_signal();
  std::vector<Block> blocks_;
  Team part_{NVSHMEM_TEAM_INVALID, {}};
};

using RandomPrograms = InJob;

TEST_F(RandomPrograms, MatchTheModel) {
  const int first = 1 + GTEST_FLAG_GET(random_seed);
  for (int seed = first; seed < first + 3; ++seed) {
    RandomProgram program(seed * 1024 + n_pes());
    for (int phase = 0; phase < 10; ++phase) {
      const std::string wrong = program.run_phase();
      EXPECT_TRUE(wrong.empty()) << "seed " << seed << ", phase " << phase << wrong;
    }
  }
}

}  // namespace
}  // namespace oneside::testing
