# shellcheck shell=sh
# What preflight judges. Nothing here may fail the inspection: a program that is missing is itself a finding.

# say_disk KEY FOLDER: size and free space in KiB of the file system that holds the folder, or will hold it.
say_disk() {
  folder=$2
  [ -d "$folder" ] || folder=${folder%/*}
  timeout 3 df -Pk "$folder" | awk -v key="$1" -v folder="$2" 'NR == 2 { print "@" key, $2, $4, folder }'
}

say_capacity() {
  say cpus "$(nproc)"
  awk '$1 == "MemTotal:" { print "@memory", $2 }' /proc/meminfo
  say_disk disk /var/lib/kubelet
}

say_cgroups() {
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    say cgroups "v2 $(cat /sys/fs/cgroup/cgroup.controllers)"
  else
    say cgroups "v1 $(awk '$2 > 0 && $4 == 1 { print $1 }' /proc/cgroups)"
  fi
}

say_firewall() {
  tool=$(active_firewall)
  if [ -n "$tool" ]; then
    say firewall "$tool"
    # The first line of this record names the firewall that its rules were given to.
    [ ! -e "$FIREWALL/format" ] || say opened "$(sha256sum <"$FIREWALL/applied" | cut -d' ' -f1)"
  elif timeout 2 iptables -S INPUT | grep -qE '^-P INPUT DROP|^-A INPUT -j (DROP|REJECT)'; then
    say firewall iptables
  elif timeout 2 nft list chains | grep -q 'hook input .*policy drop'; then
    say firewall nftables
  fi
}

say_software() {
  for tool in conntrack cp ip iptables losetup mount nsenter ss; do
    command -v "$tool" >/dev/null || say missing "$tool"
  done
  has_bridge_filter || say missing-module br_netfilter
  say package-manager "$(package_manager)"
  ! lacks_container_policy || say missing-policy
  say containerd "$(timeout 3 containerd --version | cut -d' ' -f3)"
}

survey() {
  say time "$(date +%s)"
  say_disk image-disk /var/lib/containerd
  say_cgroups
  say_firewall
  ! manages_cni_interfaces || say network-manager
  awk 'NR > 1 { print "@swap", $1 }' /proc/swaps
  awk '$1 !~ /^#/ && $3 == "swap" && $4 !~ /(^|,)noauto(,|$)/ { print "@swap-at-boot", $1 }' /etc/fstab
  ip -o address show | awk '{
    print "@own-address", $4, $2, (/ scope global / && !/ (temporary|deprecated|tentative|dadfailed) / ? "stable" : "unstable")
  }'
  for range in 0.0.0.0/0 ::/0; do
    # Policy routing may keep it in any table.
    ip route show table all exact "$range" | grep -q '^default' || say unrouted "$range"
  done
  timeout 3 ss -Hltnp | awk '{ sub(/.*:/, "", $4); split($6, owner, "\""); print "@listener", $4, owner[2] }'
  say_software
  for folder in /etc /var/lib /opt; do
    [ ! -d "$folder" ] || [ -w "$folder" ] || say read-only "$folder"
  done
}
