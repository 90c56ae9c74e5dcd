// The Jacobi solver of jacobi.hpp on CPUs, in OpenSHMEM:  oneside run -n 2 --cpu jacobi_cpu 512
#include <shmem.h>

#include "jacobi.hpp"

using namespace jacobi;

namespace {

// Static variables are symmetric: other PEs can reach them.
uint64_t from_above, from_below;  // How many iterations' rows each neighbour has delivered.
float my_change, plate_change;

/// One iteration. The outer rows go first, so that they travel while the rest are computed.
///
/// No barrier is needed. A neighbour signals only after it has read the halo that the next row sent
/// to it overwrites, so its signal also says that there is room.
void relax(const Slab& slab, const float* from, float* to, int iteration) {
  if (slab.rows == 0) return;
  if (slab.above != kNobody) shmem_signal_wait_until(&from_above, SHMEM_CMP_GE, iteration);
  if (slab.below != kNobody) shmem_signal_wait_until(&from_below, SHMEM_CMP_GE, iteration);
  relax_row(slab, from, to, 1);
  relax_row(slab, from, to, slab.rows);
  if (slab.above != kNobody) {
    shmem_float_put_signal(to + slab.halo_above * slab.pitch, to + slab.pitch, slab.pitch,
                           &from_below, iteration + 1, SHMEM_SIGNAL_SET, slab.above);
  }
  if (slab.below != kNobody) {
    shmem_float_put_signal(to, to + slab.rows * slab.pitch, slab.pitch, &from_above, iteration + 1,
                           SHMEM_SIGNAL_SET, slab.below);
  }
  for (int row = 2; row < slab.rows; ++row) relax_row(slab, from, to, row);
}

float measure_change(const Slab& slab, const float* a, const float* b) {
  float largest = 0;
  for (int row = 1; row <= slab.rows; ++row) {
    largest = std::max(largest, change_in_row(slab, a, b, row));
  }
  return largest;
}

/// On one PE: fetches every slab of `result`, and solves the whole plate again alone.
int check(const Options& options, const Outcome& outcome, const float* result) {
  const Slab plate(options.size, 0, 1);
  std::vector<float> field(plate.floats());
  for (int pe = 0; pe < shmem_n_pes(); ++pe) {
    const Slab slab(options.size, pe, shmem_n_pes());
    shmem_float_get(&field[(slab.rows_before + 1) * slab.pitch], result + slab.pitch,
                    slab.rows * slab.pitch, pe);
  }
  std::vector<float> from = starting_field(plate), to = from;
  for (int i = 0; i < outcome.iterations; ++i, from.swap(to)) {
    for (int row = 1; row <= plate.rows; ++row) relax_row(plate, from.data(), to.data(), row);
  }
  return conclude(options, field, outcome.change, from,
                  measure_change(plate, from.data(), to.data()));
}

int solve(const Options& options) {
  const int me = shmem_my_pe(), n_pes = shmem_n_pes();
  if (!options.mistake.empty()) return complain(me, options.mistake);

  const Slab slab(options.size, me, n_pes);
  const size_t floats = Slab(options.size, 0, n_pes).floats();  // PE 0's slab is the largest.
  auto* const fields = static_cast<float*>(shmem_malloc(2 * floats * sizeof(float)));
  if (!fields) return complain(me, kTooLarge);

  float *from = fields, *to = fields + floats;
  std::copy_n(starting_field(slab).begin(), slab.floats(), from);
  std::copy_n(from, slab.floats(), to);
  shmem_barrier_all();

  const Outcome outcome = iterate(options, me, n_pes, "CPUs", [&](int first, int end) {
    for (int i = first; i < end; ++i, std::swap(from, to)) relax(slab, from, to, i);
    my_change = measure_change(slab, from, to);
    shmem_float_max_reduce(SHMEM_TEAM_WORLD, &plate_change, &my_change, 1);
    return plate_change;
  });

  const int status = me == 0 ? check(options, outcome, from) : 0;
  shmem_free(fields);  // Waits for every PE.
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  shmem_init();
  const int status = solve(Options(argc, argv));
  shmem_finalize();
  return status;
}
