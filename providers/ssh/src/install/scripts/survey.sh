# shellcheck shell=sh
# main SSH_CONNECTION: reports the programs and images that the host has, and the files sent to it. Changes nothing.

# say_daemon NAME: what its unit runs counts, and only without a unit what is on the PATH.
say_daemon() {
  program=$(unit_program "$1")
  case ${program##*/} in "$1") ;; *) program=$1 ;; esac
  say program "$1 $(version_of "$program" --version)"
}

main() {
  say program "kubeadm $(version_of kubeadm version --output short)"
  say program "runc $(version_of runc --version)"
  say_daemon kubelet
  ! command -v keepalived >/dev/null || say keepalived
  ! command -v ctr >/dev/null || say_daemon containerd
  [ ! -x "$(cni_folder)/loopback" ] || say cni-plugins
  for socket in /run/crio/crio.sock /run/cri-dockerd.sock; do
    [ ! -S "$socket" ] || say other-runtime "$socket"
  done
  list_images | grep -v '^sha256:' | head -n 2000 | say_lines image
  [ ! -d "$FILES" ] || find "$FILES" -type f -printf '%f %s\n' | say_lines file
}
