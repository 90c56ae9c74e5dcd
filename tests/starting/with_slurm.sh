#!/bin/bash
# with_slurm COMMAND...: runs a command beside a one-node Slurm cluster of its own, whose files are
# in ./slurm. The cluster has only a private loopback network, and ends with the command.
# Exits with 77 where that cannot be had.
set -eu
PATH=$PATH:/usr/sbin:/sbin

isolate=(unshare --net --uts --pid --fork --kill-child --mount-proc)
if [ $$ != 1 ]; then
  for tool in slurmctld slurmd srun munged mungekey ip; do
    command -v $tool >/dev/null || exit 77
  done
  "${isolate[@]}" true 2>/dev/null || exit 77
  exec "${isolate[@]}" "$0" "$@"
fi

ip link set lo up
# Slurm's name lookups fail on a machine whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname localhost
home=$PWD/slurm
mkdir -p "$home/state" "$home/spool" "$home/tmp"
export SLURM_CONF=$home/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
TmpFS=$home/tmp
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=16
PartitionName=all Nodes=localhost Default=YES State=UP
END

mungekey --create --keyfile "$home/munge.key"
munged --force --socket "$home/munge.socket" --key-file "$home/munge.key" \
  --pid-file "$home/munged.pid" --seed-file "$home/munged.seed" --log-file "$home/munged.log" \
  2>"$home/munged.err"
slurmctld -D >"$home/slurmctld.log" 2>&1 &
slurmd -D -N localhost >"$home/slurmd.log" 2>&1 &

until [ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ]; do
  if [ $SECONDS -ge 40 ]; then
    tail "$home"/*.log >&2
    exit 1
  fi
  sleep 0.1
done
"$@"
