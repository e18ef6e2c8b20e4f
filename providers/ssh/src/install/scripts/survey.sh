# shellcheck shell=sh
# main SSH_CONNECTION: reports the programs and images that the host has, and the files sent to it. Changes nothing.

# say_daemon NAME: what its unit runs counts, and only without a unit what is on the PATH.
say_daemon() {
  program=$(unit_program "$1")
  case ${program##*/} in "$1") ;; *) program=$1 ;; esac
  say program "$1 $(version_of "$program" --version)"
}

# Either the unit is units/containerd.service, or a drop-in points the host's own unit at our program.
has_our_runtime() {
  case $(unit_program containerd) in /usr/local/bin/containerd | /opt/bin/containerd) ;; *) return 1 ;; esac
  grep -qsx '# Containers keep their own cgroups, and outlive a restart.' /etc/systemd/system/containerd.service ||
    [ -e /etc/systemd/system/containerd.service.d/99-rudderpost.conf ]
}

main() {
  say program "kubeadm $(version_of kubeadm version --output short)"
  say program "runc $(version_of runc --version)"
  say_daemon kubelet
  ! command -v keepalived >/dev/null || say keepalived
  ! command -v ctr >/dev/null || say_daemon containerd
  if has_our_runtime; then
    say ours containerd
    case $(command -v runc) in /usr/local/bin/runc | /opt/bin/runc) say ours runc ;; esac
  fi
  # Docker's package runs it without the CRI. That is no state to go back to.
  if systemctl --quiet is-active containerd.service && serves_cri 2>/dev/null; then say runtime-active; fi
  [ ! -e "$FORMER_RUNTIME" ] || say runtime-interrupted
  for program in conntrack iptables losetup mount nsenter; do command -v "$program" >/dev/null || say missing "$program"; done
  if ! has_bridge_filter || lacks_container_policy; then say missing system; fi
  [ ! -x "$(cni_folder)/loopback" ] || say cni-plugins
  for socket in /run/crio/crio.sock /run/cri-dockerd.sock; do
    [ ! -S "$socket" ] || say other-runtime "$socket"
  done
  list_images | grep -v '^sha256:' | head -n 2000 | say_lines image
  [ ! -d "$FILES" ] || find "$FILES" -type f -printf '%f %s\n' | say_lines file
}
