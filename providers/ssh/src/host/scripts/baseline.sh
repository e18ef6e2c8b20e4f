# shellcheck shell=sh
# What marking a clean host and adopting a Node share. Cleaning goes by the baseline, a record of how the host was, so
# that it undoes only what came with the cluster.
# shellcheck disable=SC2034

RUN_DIRS="/run/kubeadm /run/cluster-api /var/log/pods /var/log/containers"
CNI_DIRS="/var/lib/cni /var/lib/calico /var/lib/cilium /var/lib/kube-router /var/lib/weave /var/log/calico
  /run/antrea /run/calico /run/cilium /run/flannel /sys/fs/bpf/cilium"

# copy_folder NAME FOLDER: keeps a copy for cleaning to put back, unless another file system is mounted inside.
copy_folder() {
  dir=$(readlink -m "$2")
  ! grep -qF "$dir/" "$BASELINE/mounts" || return 0
  [ ! -d "$dir" ] || cp -a "$dir" "$BASELINE/$1"
  printf '%s\n' "$dir" >"$BASELINE/$1.path"
}

begin_baseline() {
  rm -rf --one-file-system "$STATE/runs" "$BASELINE"
  mkdir -p "$BASELINE"
  list_mounts | while read -r target rest; do
    printf '%s %s\n' "$target" "$(identify_mount "$rest")"
  done >"$BASELINE/mounts"
  # Swap that the bootstrap data sets up is not the host's own, and stays on.
  { sed 1d /proc/swaps; awk '$1 !~ /^#/ && $3 == "swap" && $4 !~ /(^|,)noauto(,|$)/' /etc/fstab; } \
    >"$BASELINE/swap" 2>/dev/null || true
}

end_baseline() { find "$BASELINE" \( -type f -o -type d \) -exec sync --data {} +; }

# write_marker CLAIM MACHINE CLUSTER TIME: what has changed after the marker's time may be the cluster's.
write_marker() {
  printf 'format 1\nid %s\nmachine %s\ncluster %s\n' "$1" "$2" "$3" >"$STATE/claim.new"
  [ "$4" = now ] || touch --date "$4" "$STATE/claim.new"
  sync --data "$STATE/claim.new"
  # Unlike a rename, a link never replaces a file.
  ln "$STATE/claim.new" "$STATE/claim"
  rm "$STATE/claim.new"
  sync --data "$STATE" "${STATE%/*}"
}
