#!/bin/bash
# with_hosts COUNT COMMAND...: runs a command among hosts h1, h2... of its own, which are network
# namespaces on one private switch, and end with it. Exits with 77 where they cannot be had.
#
# The command runs on a further host, head, and finds the others' names in $HOSTS. It can use:
#   on_host NAME COMMAND...        run something there
#   ip link set to-NAME nomaster   cut a host off, so that its packets vanish
#   mpirun.openmpi --host NAME:N   which is set to go through on_host
set -eu
PATH=$PATH:/usr/sbin:/sbin

isolate=(unshare --net --uts --mount --pid --fork --kill-child --mount-proc)
((EUID == 0)) || isolate+=(--map-root-user)
if [ $$ != 1 ]; then
  "${isolate[@]}" sh -ec 'ip link add type bridge; ip link add type veth
    mount -t tmpfs none /run; mount -t sysfs none /sys' 2>/dev/null || exit 77
  exec "${isolate[@]}" "$0" "$@"
fi

mount -t tmpfs none /run
mount -t tmpfs none /dev/shm
mount -t sysfs none /sys
hostname head
ip -batch - <<END
link set lo up
link add eth0 type bridge
address add 10.0.0.254/24 dev eth0
link set eth0 up
END
printf '127.0.0.1 localhost\n10.0.0.254 head\n' >/run/hosts

export HOSTS=
for ((number = 1; number <= $1; ++number)); do
  host=h$number
  HOSTS+="$host "
  echo "10.0.0.$number $host" >>/run/hosts
  ip netns add $host
  ip link add to-$host master eth0 up type veth peer name eth0 netns $host
  ip -netns $host -batch - <<END
link set lo up
address add 10.0.0.$number/24 dev eth0
link set eth0 up
END
done
mount --bind /run/hosts /etc/hosts

mkdir /run/bin
cat >/run/bin/on_host <<'END'
#!/bin/sh
exec ip netns exec "$1" unshare --uts sh -c 'hostname "$0" && exec "$@"' "$@"
END
cat >/run/bin/like_ssh <<'END'
#!/bin/sh
host=$1
shift
exec on_host "$host" sh -c "$*"
END
chmod +x /run/bin/*
export PATH=/run/bin:$PATH UCX_TLS=tcp,self UCX_NET_DEVICES=eth0 OMPI_MCA_plm_rsh_agent=like_ssh \
  OMPI_MCA_oob_tcp_if_include=eth0 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=eth0 \
  OMPI_MCA_rtc=^hwloc OMPI_MCA_hwloc_base_binding_policy=none
"${@:2}"
