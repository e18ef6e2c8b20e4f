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
  if systemctl --quiet is-active firewalld.service; then
    say firewall firewalld
  elif grep -qsx 'ENABLED=yes' /etc/ufw/ufw.conf; then
    say firewall ufw
  elif timeout 2 iptables -S INPUT | grep -qE '^-P INPUT DROP|^-A INPUT -j (DROP|REJECT)'; then
    say firewall iptables
  elif timeout 2 nft list chains | grep -q 'hook input .*policy drop'; then
    say firewall nftables
  fi
}

survey() {
  say time "$(date +%s)"
  say_disk image-disk /var/lib/containerd
  say_cgroups
  say_firewall
  awk 'NR > 1 { print "@swap", $1 }' /proc/swaps
  awk '$1 !~ /^#/ && $3 == "swap" && $4 !~ /(^|,)noauto(,|$)/ { print "@swap-at-boot", $1 }' /etc/fstab
  say selinux "$(cat /sys/fs/selinux/enforce)"
  ip -o address show | awk '{ sub("/.*", "", $4); print "@own-address", $4 }'
  timeout 3 ss -Hltnp | awk '{ sub(/.*:/, "", $4); split($6, owner, "\""); print "@listener", $4, owner[2] }'
  for tool in cp ip iptables losetup mount ss; do
    command -v "$tool" >/dev/null || say missing "$tool"
  done
  for folder in /etc /var/lib /opt; do
    [ ! -d "$folder" ] || [ -w "$folder" ] || say read-only "$folder"
  done
}
