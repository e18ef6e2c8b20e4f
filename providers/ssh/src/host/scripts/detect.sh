# shellcheck shell=sh
# What preflight reports and the installation then changes. Both must see the same.

# shellcheck disable=SC2034
FIREWALL=/var/lib/rudderpost/baseline/firewall

# Prints "firewalld", "ufw" or nothing.
active_firewall() {
  if systemctl --quiet is-active firewalld.service; then
    echo firewalld
  elif grep -qsx 'ENABLED=yes' /etc/ufw/ufw.conf && command -v ufw >/dev/null; then
    echo ufw
  fi
}

package_manager() {
  for manager in apt-get dnf zypper; do
    ! command -v "$manager" >/dev/null || { echo "$manager" && return; }
  done
}

has_bridge_filter() { [ -d /proc/sys/net/bridge ] || modprobe --dry-run --quiet br_netfilter 2>/dev/null; }

has_selinux() { [ -e /sys/fs/selinux/enforce ]; }

# Debian's policy has its rules for containers built in.
lacks_container_policy() {
  has_selinux && [ "$(package_manager)" != apt-get ] && command -v rpm >/dev/null && ! rpm --query --quiet container-selinux
}

NETWORK_MANAGER_SETTINGS=/etc/NetworkManager/conf.d/90-rudderpost.conf

manages_cni_interfaces() { systemctl --quiet is-active NetworkManager.service && [ ! -e "$NETWORK_MANAGER_SETTINGS" ]; }

# etcd outside any Pod, as Kubespray runs it.
runs_etcd_service() {
  processes=$(grep -lsx etcd /proc/[0-9]*/comm | cut -d/ -f3)
  for process in $processes; do
    grep -qs kubepods "/proc/$process/cgroup" || [ ! -e "/proc/$process" ] || return 0
  done
  [ -e /etc/etcd.env ] && systemctl --quiet is-enabled etcd.service 2>/dev/null
}
