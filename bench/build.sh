# shellcheck shell=bash disable=SC2154  # Part of compare.sh, which sets the variables.
# Builds each program against both libraries, as $work/PROGRAM.SIDE.

# with_nvcc SIDE SOURCE [FLAGS...]: each library is used in the way that its own manual gives.
with_nvcc() {
  local flags=("-I$headers" "-L$oneside/lib" -loneside)
  if [[ $1 == peer ]]; then
    flags=(-rdc=true "-I$nvshmem/include" "-L$nvshmem/lib" -lnvshmem_device
      -l:libnvshmem_host.so.3 -lcuda)
  fi
  timeout 1200 nvcc -O3 -std=c++17 "-arch=${option[arch]}" "${@:2}" \
    -o "$work/$(basename "$2" .cu).$1" "${flags[@]}"
}

with_cc() {
  if [[ $1 == peer ]]; then
    timeout 120 "$(open_mpi oshcc)" -O2 "$2" -o "$work/cpu.peer"
  else
    timeout 120 cc -O2 "-I$headers" "$2" -o "$work/cpu.oneside" "-L$oneside/lib" -loneside
  fi
}

# Open MPI's program of that name; Oneside's may come first on PATH.
open_mpi() {
  local mpirun
  mpirun=$(command -v mpirun) || die "the peers need Open MPI; install it, or give --sides oneside"
  echo "$(dirname "$mpirun")/$1"
}

# The last count is the device linker's, where there is one.
count_registers() {
  with_nvcc "$1" "$here/put_and_wait.cu" --resource-usage >"$work/registers.$1.log" 2>&1 ||
    die "cannot build put_and_wait.cu; see $work/registers.$1.log"
  awk -v side="$1" '
    /Function properties for/ { kernel = match($0, /for .?put_and_wait[a-z_]*/) ? $NF : "" }
    kernel && tolower($4) == "used" { gsub(/[^a-z_]/, "", kernel); count[kernel] = $5 }
    END { for (kernel in count) print "compile", 0, side, kernel, count[kernel], "registers" }
  ' "$work/registers.$1.log" >"$work/registers.$1.figures"
}

yardstick() {
  [[ -f ${option[yardstick]}/$1 ]] || die "cannot find $1; give --yardstick DIR, or other --parts"
  echo "${option[yardstick]}/$1"
}

build() {
  local side start source job running=() jobs=()
  headers=$oneside/include
  [[ -f $headers/nvshmem.h ]] || headers=$root/include
  if listed oneside "${option[sides]}" && [[ ! -e $oneside/lib/liboneside.so ]]; then
    die "$oneside has no Oneside; build it, or give --oneside DIR"
  fi
  if wanted_gpu || wanted compile; then
    command -v nvcc >/dev/null || die "nvcc is not on PATH; add it, or give --parts cpu"
    if listed peer "${option[sides]}"; then find_nvshmem; fi
  fi
  mkdir -p "$work"

  for side in "${sides[@]}"; do
    if wanted cpu; then
      source=$(yardstick cpu.c)
      with_cc "$side" "$source"
    fi
    if wanted gpu || wanted compile; then
      source=$(yardstick gpu.cu)
      echo "building gpu.cu for $side, alone because it is timed" >&2
      start=$EPOCHREALTIME
      with_nvcc "$side" "$source"
      echo "compile 0 $side building_gpu.cu $(seconds_since "$start") s" >"$work/time.$side.figures"
    fi
    for job in variants jacobi moe compile; do
      if wanted "$job"; then jobs+=("$job $side"); fi
    done
  done

  for job in "${jobs[@]}"; do
    read -r job side <<<"$job"
    echo "building $job for $side" >&2
    case $job in
      compile) count_registers "$side" & ;;
      variants) with_nvcc "$side" "$here/variants.cu" & ;;
      *) with_nvcc "$side" "$root/examples/$job.cu" & ;;
    esac
    running+=($!)
    if ((${#running[@]} >= $(nproc))); then
      wait "${running[0]}"
      running=("${running[@]:1}")
    fi
  done
  for job in "${running[@]}"; do wait "$job"; done

  if wanted compile; then
    echo "nvcc $(nvcc --version | sed -n 's/.*, V//p') for ${option[arch]}, on $(cpu_name)" \
      >"$work/compile.node"
  fi
}
