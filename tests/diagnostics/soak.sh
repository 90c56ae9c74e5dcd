#!/usr/bin/env bash
# Starts, kills and crowds jobs for minutes, and prints what it measured. Build the target
# soak_programs, which puts this in tests/bin of the build directory.
set -euo pipefail

usage() {
  echo "usage: soak [--gpu] [--scale PERCENT]    (100 percent by default, and 2 with --gpu)" >&2
  exit 2
}

gpu=0 percent=
while (($# > 0)); do
  case $1 in
    --gpu) gpu=1 ;;
    --scale)
      [[ ${2-} =~ ^[1-9][0-9]{0,4}$ ]] || usage
      percent=$2
      shift
      ;;
    *) usage ;;
  esac
  shift
done
: "${percent:=$((gpu ? 2 : 100))}"

here=$(dirname "$(realpath "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/tmp"
export PATH=$here/../../bin:$here:$PATH TMPDIR=$scratch/tmp ONESIDE_CPU=$((!gpu))

scaled() { echo $((($1 * percent + 99) / 100)); }
milliseconds() { echo $((${EPOCHREALTIME/[.,]/} / 1000)); }

fail() {
  echo "soak: $1" >&2
  cat "$scratch"/log* >&2
  exit 1
}

# Every process of a job is known by a mark in its environment.
marked() { grep -slxzF "SOAK_MARK=$scratch" /proc/[0-9]*/environ || true; }

expect_nothing_left() {
  [[ -z $(marked) ]] || fail "$1 left processes behind: $(marked)"
  [[ -z $(ls -A "$TMPDIR") ]] || fail "$1 left files behind: $(ls -A "$TMPDIR")"
}

# job LOG COMMAND...
job() {
  SOAK_MARK=$scratch timeout 600 "${@:2}" >"$scratch/log$1" 2>&1 || fail "failed: ${*:2}"
}

rings() {
  local round
  for ((round = 0; round < $2; ++round)); do job "$1" oneside run -n 4 host_scenarios ring; done
}

starts() {
  rings 0 "$(scaled 1000)"
  echo "$(scaled 1000) starts of 4 PEs"
}

kill_one() {
  local program=host_scenarios latest=150 launcher victim pes began status=0
  local signal=$((RANDOM % 2 ? 9 : 15)) delay
  ((gpu)) && program=kernel_scenarios latest=4000
  delay=$((RANDOM % latest + 10))
  SOAK_MARK=$scratch oneside run -n 4 $program busy >"$scratch/log0" 2>&1 &
  launcher=$!
  sleep "${delay}e-3"
  mapfile -t pes < <(marked | xargs -r grep -slz '^ONESIDE_PE=' | cut -d / -f 3)
  victim=$launcher
  ((${#pes[@]} == 0 || RANDOM % 4 == 0)) || victim=${pes[RANDOM % ${#pes[@]}]}
  began=$(milliseconds)
  kill "-$signal" "$victim"
  while [[ -n $(marked) ]] && (($(milliseconds) - began < 20000)); do sleep 0.005; done
  took=$(($(milliseconds) - began))
  local whom='a PE'
  ((victim != launcher)) || whom='the launcher'
  ((took < 2000)) || fail "a job took $took ms to end after signal $signal to $whom at $delay ms"
  expect_nothing_left "a kill"
  wait $launcher || status=$?
  ((status == 137 || status == 143)) || fail "a killed job's status was $status"
  ((victim == launcher)) || grep -q '^oneside: PE . was killed by' "$scratch/log0" ||
    fail "the killed PE was not named"
  (($(wc -l <"$scratch/log0") <= 1)) || fail "a killed job said more than one line"
}

kills() {
  local count took slowest=0
  count=$(scaled 200)
  ((gpu)) && count=$((2 * count))
  for ((i = 0; i < count; ++i)); do
    kill_one 2> >(grep -vE 'Killed|Terminated' >&2)
    ((took <= slowest)) || slowest=$took
  done
  rings 0 1
  echo "$count kills at random moments, the slowest over in $slowest ms"
}

jobs_at_once() {
  local lane lanes=()
  for lane in {1..8}; do
    rings "$lane" "$(scaled 25)" &
    lanes+=($!)
  done
  for lane in "${lanes[@]}"; do wait "$lane"; done
  echo "8 jobs at once, $(scaled 25) times over"
}

crowd() {
  local cores
  cores=$(taskset -pc $$ | sed 's/.* //' | tr , '\n' | awk -F - '{ for (c = $1; c <= $NF; ++c) print c }' |
    sed -n 1,2p | paste -sd ,)
  job 0 taskset -c "$cores" oneside run -n 256 --cpu host_scenarios ring
  echo "256 PEs on cores $cores"
}

allocations() {
  local early late
  job 0 oneside run -n 2 host_scenarios allocate_and_free "$(scaled 1000000)"
  read -r _ early late < <(grep resident "$scratch/log0")
  echo "$(scaled 1000000) allocate and free cycles, resident $early KiB after a tenth and $late KiB at the end"
  ((late <= early + 1024)) || fail "memory grew"
}

for stage in starts kills jobs_at_once crowd allocations; do
  began=$(milliseconds)
  result=$(set -e && $stage)
  expect_nothing_left $stage
  printf '%6.1f s  %s\n' "$(($(milliseconds) - began))e-3" "$result"
done
echo "soak: passed"
