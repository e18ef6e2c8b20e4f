#!/bin/bash
# Usage: readme.sh ubuntu|rocky
#
# Boots the README's six servers on this runner, with a way to the internet, and runs the README's commands on them. It
# changes the machine's network and ~/.ssh, so it is only for a runner that is thrown away.
# shellcheck source=hack/lib/common.sh
source "$(dirname "$0")/../../hack/lib/common.sh"
[[ ${GITHUB_ACTIONS:-} ]] || die "this script is only for a GitHub runner"
arch=$(dpkg --print-architecture) machine=$(uname -m)

# Cloud images come without a server's firewall and swap, so `as_installed` adds them.
case ${1:-} in
  ubuntu)
    image=https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-$arch.img
    as_installed='ufw allow 22/tcp && ufw --force enable'
    is_protected='ufw status | grep -qx "Status: active"'
    ;;
  rocky)
    image=https://dl.rockylinux.org/pub/rocky/9/images/$machine/Rocky-9-GenericCloud-Base.latest.$machine.qcow2
    as_installed='dnf install --assumeyes firewalld && systemctl enable --now firewalld'
    is_protected='firewall-cmd --state && getenforce | grep -qx Enforcing'
    ;;
  *) usage ;;
esac

if [[ $arch == arm64 ]]; then
  need_packages qemu-system-arm qemu-efi-aarch64 ipxe-qemu
  board=(-machine virt -cpu 'max,pauth-impdef=on' -bios /usr/share/qemu-efi-aarch64/QEMU_EFI.fd)
else
  need_packages qemu-system-x86
  board=(-machine q35 -cpu max)
fi
need_packages qemu-utils cloud-image-utils

from_readme() { sed -n '/^## Use it on real servers/,$p' "$REPO/README.md" | sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`/!p;/^\`\`\`\$/q}"; }

on() { ssh -i ~/.ssh/cluster_ed25519 -o StrictHostKeyChecking=accept-new -o ConnectTimeout=10 "root@10.77.0.$1" "$2"; }

boot() {
  qemu-img create -q -f qcow2 -b base.img -F qcow2 "$1.img" 12G
  cat >"$1.user" <<END
#cloud-config
hostname: server$1
disable_root: false
users: [{name: root, ssh_authorized_keys: ["$(<~/.ssh/cluster_ed25519.pub)"]}]
swap: {filename: /swap.img, size: 268435456}
runcmd: ['$as_installed']
END
  cat >"$1.network" <<END
version: 2
ethernets:
  eth0:
    match: {macaddress: "02:77:00:00:00:$1"}
    set-name: eth0
    addresses: [10.77.0.$1/24]
    routes: [{to: 0.0.0.0/0, via: 10.77.0.1}]
    nameservers: {addresses: [$(awk '$1 == "nameserver" { print $2; exit }' /run/systemd/resolve/resolv.conf)]}
END
  cloud-localds --network-config "$1.network" "$1.seed" "$1.user"
  as_root ip tuntap add "server$1" mode tap
  as_root ip link set "server$1" up master servers
  as_root "qemu-system-$machine" "${board[@]}" -accel kvm -accel tcg -smp 2 -m 2200 -display none -daemonize \
    -serial "file:$1.log" -smbios type=1,serial=ds=nocloud -drive "file=$1.img,if=virtio" \
    -drive "file=$1.seed,format=raw,if=virtio" -netdev "tap,id=net,ifname=server$1,script=no" \
    -device "virtio-net-pci,netdev=net,mac=02:77:00:00:00:$1"
}

cd "$(mktemp -d)"
mkdir -p ~/.ssh
ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/cluster_ed25519
curl --fail --silent --show-error --location --output base.img "$image"
as_root ip link add servers up type bridge
as_root ip address add 10.77.0.1/24 dev servers
as_root sysctl -qw net.ipv4.ip_forward=1
as_root iptables -P FORWARD ACCEPT
as_root iptables -t nat -A POSTROUTING -s 10.77.0.0/24 ! -d 10.77.0.0/24 -j MASQUERADE

for server in {11..16}; do boot "$server"; done
for server in {11..16}; do
  until on "$server" 'test -e /var/lib/cloud/instance/boot-finished'; do
    ((SECONDS < 3600)) || die "server $server did not boot: $(as_root tail -n 30 "$server.log")"
    sleep 10
  done
done

from_readme ini >hosts.ini
from_readme sh >commands.sh
sh -ex commands.sh || { rudderpost diagnose cluster demo || true; exit 1; }
rudderpost get kubeconfig demo >demo.kubeconfig
kubectl --kubeconfig demo.kubeconfig run probe --image registry.k8s.io/e2e-test-images/busybox:1.36.1-1 --restart Never \
  --attach --pod-running-timeout 10m -- nslookup kubernetes.default.svc.cluster.local
for server in {11..16}; do on "$server" "$is_protected"; done
rudderpost down demo --yes
