#!/bin/bash
# with_soft_roce KERNEL COMMAND...: runs a command in a QEMU guest whose one RDMA device, rxe0, is
# soft-RoCE. The guest has no network, sees this node's files read-only, and loses what it
# writes to /tmp and $TMPDIR. TEST_NIC names that device to the tests and the benchmark.
#
# KERNEL is a directory that holds Debian's kernel package, unpacked. If it does not exist, the package
# is fetched into it. Exits with the command's status, or with 77 where a program is missing.
set -eu
PATH=$PATH:/usr/sbin:/sbin
for tool in qemu-system-x86_64 busybox cpio depmod modprobe rdma ibv_devinfo dpkg-deb; do
  command -v $tool >/dev/null || {
    echo "$tool is missing; install qemu-system-x86 busybox-static cpio kmod iproute2" \
      "ibverbs-providers ibverbs-utils" >&2
    exit 77
  }
done

kernel=$(realpath -m "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [ ! -d "$kernel" ]; then
  package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')
  (cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package")
  dpkg-deb --extract "$work"/*.deb "$work/kernel"
  [ -e "$work/kernel/lib" ] || ln -s usr/lib "$work/kernel/lib"
  depmod --basedir "$work/kernel" "$(ls "$work/kernel/lib/modules")"
  mv "$work/kernel" "$kernel"
fi
version=$(ls "$kernel/lib/modules")

root=$work/initramfs
mkdir -p "$root"/{bin,host,modules}
cp "$(command -v busybox)" "$root/bin"
modprobe --dirname "$kernel" --set-version "$version" --show-depends --all \
  virtio_pci 9pnet_virtio 9p overlay dummy crc32_generic rdma_rxe |
  awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
  cp "$module" "$root/modules"
  echo "${module##*/}"
done >"$root/module-order"

cat >"$root/init" <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in $(cat /module-order); do insmod "/modules/$module"; done
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
mount -t proc none /host/proc
mount -t sysfs none /host/sys
mount -t devtmpfs none /host/dev
mkdir /host/dev/shm
ln -s /proc/self/fd /host/dev/fd
mount -t tmpfs none /host/dev/shm
mount -t tmpfs none /host/run
mkdir /host/run/upper /host/run/work
mount -t overlay -o lowerdir=/host/tmp,upperdir=/host/run/upper,workdir=/host/run/work none /host/tmp
cp /command /host/run
chroot /host /bin/bash /run/command </host/dev/null >/host/dev/ttyS0 2>&1
echo $? >/host/dev/ttyS1
poweroff -f
END
chmod +x "$root/init"

cat >"$root/command" <<END
set -e
stty -onlcr <&1
export PATH=${PATH@Q} TMPDIR=/run TEST_NIC=rxe0:1
export UCX_TLS=rc_verbs,ud_verbs,self UCX_NET_DEVICES=rxe0:1
# Over the IPv4 GID, which UCX would choose, even ucx_perftest never connects here. Verbs does.
export UCX_IB_GID_INDEX=0 NVSHMEM_IB_GID_INDEX=-1
export TEST_SECONDS=${TEST_SECONDS:-400} # The processor is emulated.
ip link set lo up
ip link add roce0 up type dummy
ip address add 10.0.0.1/24 dev roce0
rdma link add rxe0 type rxe netdev roce0
ulimit -l unlimited
cd ${PWD@Q}
$(printf '%q ' "${@:2}")
END
(cd "$root" && find . | cpio --quiet --create --format newc) >"$work/initramfs.cpio"

qemu-system-x86_64 -accel "${GUEST_ACCELERATOR:-tcg}" -cpu max -smp "${GUEST_CPUS:-2}" -m 3G \
  -nodefaults -display none -no-reboot -serial stdio -serial "file:$work/status" \
  -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
  -kernel "$kernel/boot/vmlinuz-$version" -initrd "$work/initramfs.cpio" \
  -append 'console=ttyS0 loglevel=2 panic=-1 mitigations=off tsc=reliable' </dev/null
status=$(tr -dc 0-9 <"$work/status")
exit "${status:-1}"
