#!/bin/bash
# sbatch [OPTIONS] job.sbatch [PROGRAM ARGS...]: checks every node, then runs a program with one PE
# on each GPU; by default, the benchmark. sbatch's own options override those below.
#
#   REQUIRE   what `oneside doctor` must find; empty for no check. By default gpu, and rdma too on
#             several nodes
#
# Checked by tests/deploy/slurm on Slurm 22.05, on CPUs. Not run on GPUs.
#
#SBATCH --job-name=oneside
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
# For the node, not for each task: a PE can map only the GPUs that it sees.
#SBATCH --gres=gpu:8
#SBATCH --time=30
# Or the login node's limit on locked memory would come along, and RDMA would fail.
#SBATCH --propagate=NONE
set -euo pipefail

command -v oneside >/dev/null || {
  echo "oneside is not on PATH; add its bin directory before calling sbatch" >&2
  exit 127
}
(($# > 0)) || set -- oneside bench put allreduce
usual=gpu
((SLURM_JOB_NUM_NODES == 1)) || usual+=,rdma
require=${REQUIRE-$usual}

if [[ $require ]]; then
  # shellcheck disable=SC2016 # Each node fills these in.
  srun --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --mpi=none --kill-on-bad-exit=0 --wait=0 \
    bash -c 'report=$(oneside doctor --patience 30 --require "$0" 2>&1) && exit
      status=$?
      sed "s/^/$SLURMD_NODENAME: /" <<<"$report" >&2
      exit $status' "$require" || {
    echo "The program was not started. Mend or --exclude the nodes above, or set REQUIRE to less" \
      "than $require." >&2
    exit 1
  }
fi

# PEs map each other only if their numbers on a node are consecutive.
exec srun --mpi=pmix --distribution=block --kill-on-bad-exit=1 "$@"
