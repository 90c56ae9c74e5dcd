#!/usr/bin/env bash
# Measures Oneside beside NVSHMEM and Open MPI, and writes the figures of docs/performance.md.
set -euo pipefail
export LC_ALL=C

usage() {
  cat <<'EOF'
usage: bench/compare.sh [build] [run] [report] [OPTIONS]     (all three steps if none is named)

  --yardstick DIR   holds gpu.cu and cpu.c; needed to build the parts gpu and cpu
  --nvshmem DIR     NVSHMEM, with include/ and lib/ ($NVSHMEM_HOME, or else Python's nvidia package)
  --oneside DIR     a build tree or an installed prefix (build/release)
  --work DIR        where programs are built (build/compare); copy it to run on another node
  --results DIR     where figures and logs go (results/ in the work directory)
  --parts LIST      some of gpu,variants,jacobi,moe,compile,cpu (all)
  --sides LIST      peer,oneside; with one, the other's earlier programs and figures stay
  --pes LIST        PEs for the parts on the GPU (2,8; for variants 2,3,5,7)
  --rows LIST       only the rows of gpu.cu whose names start like these
  --repeats N       runs of each program, the two sides taking turns (3)
  --timeout SECONDS limit on each run (120)
  --arch ARCH       for nvcc (sm_90)
  --page FILE       a page whose marked sections `report` replaces; the plot goes beside it
EOF
}

die() {
  echo "compare.sh: $*" >&2
  exit 2
}

here=$(dirname "$(realpath "$0")")
root=$(dirname "$here")
declare -A option=(
  [yardstick]='' [nvshmem]=${NVSHMEM_HOME:-} [oneside]=$root/build/release
  [work]=$root/build/compare [results]='' [parts]='gpu,variants,jacobi,moe,compile,cpu'
  [sides]='peer,oneside' [pes]='' [rows]='' [repeats]=3 [timeout]=120 [arch]=sm_90 [page]=''
)
steps=
while (($#)); do
  case $1 in
    build | run | report) steps+=,$1 ;;
    -h | --help) usage && exit ;;
    --?*)
      [[ -v option[${1#--}] ]] || die "there is no option $1; see --help"
      (($# > 1)) || die "$1 needs a value; see --help"
      option[${1#--}]=$2
      shift
      ;;
    *) die "'$1' is no step; give build, run or report" ;;
  esac
  shift
done

require_form() { [[ ${option[$1]} =~ ^($2)(,($2))*$ ]] || die "--$1 takes $3, not '${option[$1]}'"; }
require_form parts 'gpu|variants|jacobi|moe|compile|cpu' 'some of gpu,variants,jacobi,moe,compile,cpu'
require_form sides 'peer|oneside' 'peer, oneside or both'
[[ -z ${option[pes]} ]] || require_form pes '[2-9]|[1-3][0-9]|4[0-8]' 'numbers from 2 to 48'
for name in repeats timeout; do
  [[ ${option[$name]} =~ ^[1-9][0-9]*$ ]] || die "--$name takes a whole number above 0"
done

IFS=, read -ra sides <<<"${option[sides]}"
IFS=, read -ra rows <<<"${option[rows]}"
oneside=$(realpath -m "${option[oneside]}")
work=$(realpath -m "${option[work]}")
results=$(realpath -m "${option[results]:-$work/results}")
failures=0

listed() { [[ ,$2, == *,$1,* ]]; }
wanted() { listed "$1" "${option[parts]}"; }
wanted_gpu() { wanted gpu || wanted variants || wanted jacobi || wanted moe; }
seconds_since() { awk -v start="$1" -v now="$EPOCHREALTIME" 'BEGIN { print now - start }'; }

find_nvshmem() {
  nvshmem=${option[nvshmem]}
  if [[ -z $nvshmem ]]; then
    nvshmem=$(python3 -c 'import nvidia; print(list(nvidia.__path__)[0])' 2>/dev/null || true)/nvshmem
  fi
  [[ -e $nvshmem/lib/libnvshmem_host.so.3 ]] || die "cannot find NVSHMEM; give --nvshmem DIR"
}

# Figures are lines of "PART PES SIDE ROW VALUE UNIT" in files called *.figures.

# shellcheck source=bench/build.sh
source "$here/build.sh"
# shellcheck source=bench/run.sh
source "$here/run.sh"

report() {
  local page=${option[page]} files
  shopt -s nullglob
  files=("$results"/*.figures)
  ((${#files[@]})) || die "$results has no figures; do the run step first"
  rm -f "$results"/{gpu,variants,applications,compile,cpu,plot}.md "$results/performance.svg"
  awk -v directory="$results" -f "$here/figures.awk" -f "$here/tables.awk" -f "$here/plot.awk" \
    "$here/targets.txt" "${files[@]}"
  cat "$results"/{gpu,variants,applications,compile,cpu}.m[d] </dev/null # Those that exist.
  [[ -n $page ]] || return 0
  [[ -f $page ]] || die "there is no page $page"
  # A section lies between <!-- NAME --> and <!-- end -->. One with no new figures stays as it is.
  awk -v directory="$results" '
    /^<!-- end -->$/ { replaced = 0 }
    !replaced { print }
    /^<!-- [a-z]+ -->$/ { while ((getline line <(directory "/" $2 ".md")) > 0) { print line; replaced = 1 } }
  ' "$page" >"$results/page"
  cat "$results/page" >"$page"
  if [[ -f $results/performance.svg && ! $results -ef $(dirname "$page") ]]; then
    cp "$results/performance.svg" "$(dirname "$page")"
  fi
}

for step in build run report; do
  if [[ -z $steps ]] || listed "$step" "$steps"; then "$step"; fi
done
((failures == 0)) || {
  echo "compare.sh: $failures runs failed; their logs are in $results" >&2
  exit 1
}
