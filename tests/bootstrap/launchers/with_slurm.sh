#!/bin/bash
# with_slurm COMMAND...: runs a command beside a Slurm cluster of its own, whose files are in
# ./slurm. Under with_hosts its nodes are those hosts. Otherwise it has one, with only a private
# loopback network. It ends with the command. Exits with 77 where that cannot be had.
set -eu
PATH=$PATH:/usr/sbin:/sbin

for tool in slurmctld slurmd srun munged mungekey ip; do
  command -v $tool >/dev/null || exit 77
done
isolate=(unshare --pid --fork --kill-child --mount-proc)
[ "${HOSTS:-}" ] || isolate+=(--net --uts)
if [ $$ != 1 ]; then
  # Slurm changes its groups, which the root of a user namespace may not.
  "${isolate[@]}" setpriv --clear-groups true 2>/dev/null || exit 77
  exec "${isolate[@]}" "$0" "$@"
fi

if [ "${HOSTS:-}" ]; then
  read -ra nodes <<<"$HOSTS"
  controller="head"
else
  ip link set lo up
  # Slurm's name lookups fail on a node whose only address is 127.0.0.1.
  ip address add 127.0.0.2/8 dev lo
  hostname localhost
  nodes=(localhost)
  controller='localhost(127.0.0.1)'
fi
home=$PWD/slurm
# Sockets go here, since their paths must be short.
spool=/var/spool
mount -t tmpfs -o mode=755 none $spool
mkdir -p "$home/state" "${nodes[@]/#/$spool/}" "${nodes[@]/#/$spool/tmp/}"
export SLURM_CONF=$home/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$controller
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$spool/munge.socket
StateSaveLocation=$home/state
SlurmdSpoolDir=$spool/%n
TmpFS=$spool/tmp/%n
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd-%n.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
$(printf 'NodeName=%s CPUs=16\n' "${nodes[@]}" | sed 's/=localhost/& NodeAddr=127.0.0.1/')
PartitionName=all Nodes=ALL Default=YES State=UP
END

# Otherwise slurmd looks for the node's cgroups, and for systemd.
echo CgroupPlugin=cgroup/v1 >"$home/cgroup.conf"

mungekey --create --keyfile "$home/munge.key"
munged --force --socket "$spool/munge.socket" --key-file "$home/munge.key" \
  --pid-file "$home/munged.pid" --seed-file "$home/munged.seed" --log-file "$home/munged.log" \
  2>"$home/munged.err"
slurmctld -D >"$home/slurmctld.log" 2>&1 &
for node in "${nodes[@]}"; do
  ${HOSTS:+on_host "$node"} slurmd -D -N "$node" >"$home/slurmd-$node.log" 2>&1 &
done

until [ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ]; do
  if [ $SECONDS -ge 40 ]; then
    tail "$home"/*.log >&2
    exit 1
  fi
  sleep 0.1
done
"$@"
