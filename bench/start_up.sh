#!/usr/bin/env bash
# Measures what starting over the network costs, with UCX over TCP and the heap in host memory, and
# works out what larger jobs would cost.
#
#   bench/start_up.sh BUILD [PES...]     by default 2 4 8 16 32 64 128
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
if (($# < 1)) || [[ ! -x $1/bin/oneside ]]; then
  echo "usage: $0 BUILD [PES...], where BUILD is a directory such as build/release" >&2
  exit 2
fi
build=$(realpath "$1")
shift
(($# > 0)) || set -- 2 4 8 16 32 64 128
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$build/bin/oshcc" -O2 "$root/bench/start_up.c" -o "$work/start_up"
export ONESIDE_CPU=1 UCX_TLS=tcp,self UCX_NET_DEVICES=lo

on_one_node() {
  timeout 300 "$build/bin/oneside" run -n "$1" --network "$work/start_up" to-all
}

# Without the puts to all: the hosts share the kernel's table of 1,024 neighbours.
on_a_host_each() {
  # shellcheck disable=SC2016  # For the inner shell.
  timeout 300 "$root/tests/bootstrap/launchers/with_hosts.sh" "$1" bash -c '
    export RANK=0 WORLD_SIZE=$1 LOCAL_WORLD_SIZE=1 MASTER_ADDR=h1 MASTER_PORT=29500
    for host in $HOSTS; do
      on_host "$host" "$0" &
      ((++RANK))
    done
    wait' "$work/start_up" "$1"
}

# Turns the PEs' lines into the job's: its size, the time from the last PE's entry into init to the
# last one's return, and the means of the rest, but the most descriptors.
summarise() {
  awk -v pes="$1" '
    { for (i = 1; i <= NF; ++i) { sum[i] += $i; if ($i > most[i]) most[i] = $i } }
    END {
      if (NR != pes) { print "only " NR " of " pes " PEs finished" >"/dev/stderr"; exit 1 }
      printf "%d %.0f %.1f %.1f %d", pes, most[2] - most[1], sum[3] / NR, sum[4] / NR / 1024, most[5]
      if (6 in sum) printf " %.1f %d", sum[6] / NR / 1024, most[7]
      print ""
    }'
}

# Prints the rows, and then each column's line through the last row, at larger sizes. The slope is that
# of the last two doublings, since fixed costs hide it in small jobs, and is never taken as negative.
# The time in init is left out, since here the PEs queue for the cores.
tabulate() {
  awk '
    function row(text) { gsub(/ /, " | ", text); print "| " text " |" }
    { row($0); for (i = 1; i <= NF; ++i) cell[NR, i] = $i }
    END {
      from = NR > 2 ? NR - 2 : 1
      span = cell[NR, 1] - cell[from, 1]
      for (pes = 1024; span > 0 && pes <= 4096; pes *= 4) {
        text = pes "* -"
        for (i = 3; (NR, i) in cell; ++i) {
          slope = (cell[NR, i] - cell[from, i]) / span
          text = text sprintf(" %.0f", cell[NR, i] + (slope > 0 ? slope : 0) * (pes - cell[NR, 1]))
        }
        row(text)
      }
    }'
}

columns='| PEs | Init, ms | CPU ms a PE | MiB a PE | Most files'
echo "All on one node, with --network; * is worked out"
echo "$columns | MiB after a put to all | Files then |"
echo "|--:|--:|--:|--:|--:|--:|--:|"
for pes in "$@"; do on_one_node "$pes" | summarise "$pes"; done | tabulate

echo
if ! "$root/tests/bootstrap/launchers/with_hosts.sh" 0 true; then
  echo "Skipped the hosts: network namespaces cannot be made here"
  exit
fi
echo "Each PE on a host of its own"
echo "$columns |"
echo "|--:|--:|--:|--:|--:|"
for pes in "$@"; do on_a_host_each "$pes" | summarise "$pes"; done | tabulate
