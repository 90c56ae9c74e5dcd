# shellcheck shell=bash disable=SC2154  # Part of compare.sh, which sets the variables.
# Runs the programs that build.sh made. A run that fails or finds wrong data leaves no figures.

cpu_name() {
  echo "$(nproc) cores of $(lscpu | sed -n 's/^Model name: *//p' | head -1)"
}

start_mps() {
  mps=$(mktemp -d)
  trap stop_mps EXIT
  trap 'exit 130' INT TERM
  export CUDA_MPS_PIPE_DIRECTORY=$mps CUDA_MPS_LOG_DIRECTORY=$mps
  timeout 30 nvidia-cuda-mps-control -d </dev/null >/dev/null 2>&1 || die "cannot start MPS"
}

stop_mps() {
  trap - EXIT
  echo quit | timeout 30 nvidia-cuda-mps-control || true
  rm -rf "$mps"
  unset CUDA_MPS_PIPE_DIRECTORY CUDA_MPS_LOG_DIRECTORY
}

# attempt NAME SIDE COMMAND...: leaves the output in $log, and tells of a failure.
attempt() {
  local status=0 library=$oneside/lib
  [[ $2 == oneside ]] || library=${nvshmem:-/nonexistent}/lib
  log=$results/$1.$2.log
  echo "running $1 on $2" >&2
  shift 2
  LD_LIBRARY_PATH=$library${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    timeout -k 10 "${option[timeout]}" "$@" </dev/null >"$log" 2>&1 || status=$?
  ((status != 0)) || return 0
  echo "compare.sh: status $status from $*" >&2
  tail -n 8 "$log" >&2
  failures=$((failures + 1))
  return 1
}

# on_gpu NAME SIDE PES PROGRAM ARGUMENTS...: both sides use the one daemon and the same shares.
on_gpu() {
  local name=$1 side=$2 pes=$3 program=$work/$4.$2 launcher
  shift 4
  launcher=("$oneside/bin/oneside" run -n "$pes")
  if [[ $side == peer ]]; then
    launcher=(NVSHMEM_BOOTSTRAP=MPI NVSHMEM_REMOTE_TRANSPORT=none
      mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl 'self,vader'
      --mca oob_tcp_if_include lo -n "$pes")
  fi
  attempt "$name.$pes" "$side" env "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=$((100 / pes))" \
    "${launcher[@]}" "$program" "$@"
}

# on_cpus NAME SIDE PES MODE
on_cpus() {
  local launcher=("$oneside/bin/oshrun") binding=(--bind-to core)
  (($3 <= $(nproc))) || binding=(--oversubscribe --bind-to none)
  if [[ $2 == peer ]]; then
    launcher=(env 'UCX_TLS=sm,self' SHMEM_SYMMETRIC_SIZE=256M "$(open_mpi oshrun)"
      --allow-run-as-root --mca memory ^patcher --mca oob_tcp_if_include lo)
  fi
  attempt "$1" "$2" "${launcher[@]}" -np "$3" "${binding[@]}" "$work/cpu.$2" "$4"
}

rows_in_log() { awk 'NF == 3 && $2 ~ /^[0-9][0-9.e+-]*$/' "$log"; }
time_in_log() { sed -nE "s/^[A-Z][a-z ]+: ([0-9.]+) us.*/$1 \1 us/p" "$log"; }

# measure_PART SIDE PES prints lines of "ROW VALUE UNIT".

measure_gpu() {
  if on_gpu gpu "$1" "$2" gpu "${rows[@]}"; then rows_in_log; fi
}

measure_variants() {
  if on_gpu variants "$1" "$2" variants; then rows_in_log; fi
}

measure_jacobi() {
  if on_gpu jacobi "$1" "$2" jacobi 4096 --iterations 1000 --tolerance 0; then
    time_in_log jacobi.4096
  fi
}

measure_moe() {
  if on_gpu moe "$1" "$2" moe; then time_in_log moe.all_blocks; fi
  if on_gpu moe-few "$1" "$2" moe --blocks $(((24 + $2 - 1) / $2)); then
    time_in_log moe.24_blocks_a_gpu
  fi
}

measure_cpu() {
  if on_cpus cpu "$1" "$2" all; then rows_in_log; fi
  if on_cpus cpu-barrier "$1" 32 barrier; then
    rows_in_log | sed -n 's/^barrier_all /barrier_all.32_pes /p'
  fi
  local start=$EPOCHREALTIME
  if on_cpus cpu-init "$1" "$2" init; then echo "whole_process $(seconds_since "$start") s"; fi
}

# compare PART PES: replaces that part's figures.
compare() {
  local side repeat
  for side in "${sides[@]}"; do : >"$results/$1.$2.$side.figures"; done
  for ((repeat = 0; repeat < option[repeats]; repeat++)); do
    for side in "${sides[@]}"; do
      "measure_$1" "$side" "$2" >"$results/rows"
      sed "s/^/$1 $2 $side /" "$results/rows" >>"$results/$1.$2.$side.figures"
    done
  done
  rm "$results/rows"
}

run_on_gpu() {
  local part pes counts
  command -v nvidia-cuda-mps-control >/dev/null || die "there is no GPU with MPS; give --parts cpu"
  if listed peer "${option[sides]}"; then find_nvshmem; fi
  # All PEs share one GPU. A daemon renumbers GPUs, so name it by UUID.
  CUDA_VISIBLE_DEVICES=$("$oneside/bin/oneside" info | sed -n 's/^  GPU 0 .*, //p')
  [[ -n $CUDA_VISIBLE_DEVICES ]] || die "Oneside finds no GPU; see oneside info, or give --parts cpu"
  export CUDA_VISIBLE_DEVICES
  timeout 30 nvidia-smi --id="$CUDA_VISIBLE_DEVICES" --query-gpu=name,driver_version \
    --format=csv,noheader | sed 's/, /, driver /' >"$results/gpu.node" || true
  start_mps
  for part in gpu variants jacobi moe; do
    wanted "$part" || continue
    counts=2,8
    [[ $part != variants ]] || counts=2,3,5,7
    counts=${option[pes]:-$counts}
    for pes in ${counts//,/ }; do compare "$part" "$pes"; done
  done
  stop_mps
}

run() {
  local part side
  for part in gpu variants jacobi moe cpu; do
    for side in "${sides[@]}"; do
      if wanted "$part" && [[ ! -x $work/$part.$side ]]; then
        die "$work/$part.$side is missing; do the build step first"
      fi
    done
  done
  mkdir -p "$results"
  if wanted compile && [[ -f $work/compile.node ]]; then
    cp "$work"/*.figures "$work/compile.node" "$results"
  fi
  if wanted_gpu; then run_on_gpu; fi
  if wanted cpu; then
    cpu_name >"$results/cpu.node"
    compare cpu 2
  fi
}
