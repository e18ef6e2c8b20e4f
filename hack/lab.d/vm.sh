# shellcheck shell=bash
# The system "stock": a virtual machine with a kernel of its own, as a distribution's installer leaves a server. It has
# swap, firewalld, SELinux enforcing and cgroup v2, and nothing for containers. QEMU emulates it in software.

VM_IMAGE=$LAB_DIR/vm/$(cat "$LAB_SOURCE"/{vm.sh,vm-packages.txt,image/common-packages.txt} | sha256sum | cut -c1-12)
VM_CONTEXTS=/etc/selinux/default/contexts/files/file_contexts
# What its package mirror has. That is a folder on its own disk, since it has no way out.
VM_MIRRORED=(conntrack iptables keepalived)

is_vm() { grep -qsx stock "$STATE/hosts/$1/system"; }

vm_is_on() { [[ -s $STATE/hosts/$1/qemu.pid ]] && grep -qsaF "$STATE/hosts/$1/qemu.pid" "/proc/$(<"$STATE/hosts/$1/qemu.pid")/cmdline"; }

in_root() { unshare --root="$1" --pid --fork --mount-proc "${@:2}"; }

build_vm() (
  [[ $(dpkg --print-architecture) == amd64 ]] || die "the system 'stock' needs an amd64 machine"
  need_packages qemu-system-x86 e2fsprogs
  exec {lock}>"$LAB_DIR/build.lock"
  flock "$lock"
  [[ ! -e $VM_IMAGE/built ]] || return 0
  root=$VM_IMAGE/root base=$(debian_base trixie common-packages.txt ../vm-packages.txt)
  rm -rf --one-file-system "$VM_IMAGE"
  install -d -m 700 "$VM_IMAGE"
  cp -a "$base" "$root"

  cp /etc/hosts /etc/resolv.conf "$root/etc/"
  mkdir -p "$root/srv/mirror/partial"
  in_root "$root" apt-get -qq update >&2
  in_root "$root" apt-get -qq --no-install-recommends --download-only -o Dir::Cache::Archives=/srv/mirror \
    install "${VM_MIRRORED[@]}" >&2
  in_root "$root" sh -c 'cd /srv/mirror && apt-ftparchive packages . >Packages'
  rm -rf "$root"/etc/ssh/ssh_host_* "$root"/etc/{hosts,hostname,machine-id,resolv.conf} "$root"/var/lib/apt/lists/* \
    "$root/var/lib/dbus/machine-id"
  echo 'deb [trusted=yes] file:/srv/mirror ./' >"$root/etc/apt/sources.list"
  cp "$LAB_SOURCE/image/common/etc/resolv.conf" "$root/etc/"
  printf '/dev/vda / ext4 defaults 0 0\n/dev/vdb none swap sw 0 0\n' >"$root/etc/fstab"
  sed -i 's/^SELINUX=.*/SELINUX=enforcing/' "$root/etc/selinux/config"
  # Debian's policy drops firewalld's answers to firewall-cmd, both in firewalld's own unit and in root's shell. Without
  # these two rules, it does not start.
  printf '(allow firewalld_t %s (dbus (send_msg)))\n' initrc_t unconfined_t >"$root/tmp/firewall-cmd.cil"
  in_root "$root" semodule --noreload --install /tmp/firewall-cmd.cil >&2
  in_root "$root" systemctl --quiet enable ssh firewalld systemd-networkd
  in_root "$root" systemctl --quiet mask timers.target
  in_root "$root" setfiles -F -e /proc "$VM_CONTEXTS" / >&2
  touch "$VM_IMAGE/built"
)

create_vm_disks() {
  local n=$1 disk=$STATE/hosts/$1 root=$STATE/hosts/$1/root
  rm -rf --one-file-system "$disk"
  mkdir -p "$STATE/hosts"
  install -d -m 700 "$disk"
  # Links, so only new files may be written.
  cp -al "$VM_IMAGE/root" "$root"
  give_identity "$n" "$root"
  cp "$root/etc/ssh/ssh_host_ed25519_key.pub" "$disk/"
  cat >"$root/etc/systemd/network/lab.network" <<END
[Match]
MACAddress=$(mac_address "$n" 0)
[Network]
Address=$(address "$n")/24
Address=$NET6:$((10 + n))/64
Gateway=$NET.1
Gateway=$NET6:1
END
  in_root "$root" setfiles -F "$VM_CONTEXTS" /etc /root >&2
  mkfs.ext4 -q -d "$root" "$disk/disk.img" 20G >/dev/null
  install -m 600 /dev/null "$disk/swap.img"
  truncate --size 512M "$disk/swap.img"
  mkswap --quiet "$disk/swap.img" 2>/dev/null
  rm -rf --one-file-system "$root"
  echo stock >"$disk/system"
}

vm_power_on() {
  local n=$1 disk=$STATE/hosts/$1
  # Only the first carries traffic.
  for nic in 0 1; do ip -n "$NETNS" tuntap add "host$n-$nic" mode tap; done
  ip -n "$NETNS" link set "host$n-0" up
  plug "$n"
  in_lab qemu-system-x86_64 -nodefaults -display none -daemonize -pidfile "$disk/qemu.pid" \
    -machine q35 -accel tcg -cpu Nehalem -smp 2 -m 3072 -serial "file:$disk/console.log" -device virtio-rng-pci \
    -kernel "$VM_IMAGE/root/vmlinuz" -initrd "$VM_IMAGE/root/initrd.img" \
    -append 'root=/dev/vda rw console=ttyS0 security=selinux mitigations=off' \
    -drive "file=$disk/disk.img,format=raw,if=virtio,cache=unsafe" -drive "file=$disk/swap.img,format=raw,if=virtio" \
    -netdev "tap,id=lab,ifname=host$n-0,script=no,downscript=no" -device "virtio-net-pci,netdev=lab,mac=$(mac_address "$n" 0)"
}

vm_wait_booted() {
  local deadline=$((SECONDS + 400)) output
  note_key "$1" "$(cut -d' ' -f1,2 "$STATE/hosts/$1/ssh_host_ed25519_key.pub")"
  until output=$(on "$1" systemctl is-active multi-user.target 2>&1 </dev/null); do
    ((SECONDS < deadline)) || die "host $1 did not boot: $output; see $STATE/hosts/$1/console.log"
    sleep 2
  done
}
