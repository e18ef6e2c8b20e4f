# shellcheck shell=sh
# main SSH_CONNECTION CLAIM MACHINE CLUSTER CLUSTER_ID ACCEPTED: creates the marker, if the host is clean and has none.
# Another cluster's leftovers must have the ID that is ACCEPTED.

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

# Cleaning goes by this record of how the host was, so that it undoes only what came with the claim.
record_baseline() {
  rm -rf --one-file-system "$STATE/runs" "$BASELINE"
  mkdir -p "$BASELINE"
  # Only a folder without files may be emptied later, and only where it really is now.
  for dir in $KUBERNETES_DIRS $RUN_DIRS $CNI_DIRS; do
    [ -n "$(first_file "$dir")" ] || readlink -m "$dir"
  done >"$BASELINE/dirs"
  list_mounts | while read -r target rest; do
    printf '%s %s\n' "$target" "$(identify_mount "$rest")"
  done >"$BASELINE/mounts"
  record_network 2>/dev/null
  # Swap that the bootstrap data sets up is not the host's own, and stays on.
  { sed 1d /proc/swaps; awk '$1 !~ /^#/ && $3 == "swap" && $4 !~ /(^|,)noauto(,|$)/' /etc/fstab; } \
    >"$BASELINE/swap" 2>/dev/null || true
  copy_folder cni /etc/cni/net.d
  if ! systemctl --quiet is-active keepalived.service; then
    systemctl is-enabled keepalived.service >"$BASELINE/keepalived.unit" 2>/dev/null || true
    copy_folder keepalived /etc/keepalived
  fi
  find "$BASELINE" \( -type f -o -type d \) -exec sync --data {} +
}

main() {
  lock
  if marked_by "$2"; then return; fi
  ! has_marker || refuse "the host carries the marker of another claim"
  # A request that was delayed on its way must not mark a host that has been given back since.
  ! was_released "$2" || refuse "the claim has been released"
  found=$(find_kubernetes)
  [ -z "$found" ] || refuse "the host is not clean: $found"
  is_returning=
  [ -z "$5" ] || [ "$5" != "$(recorded cluster-id)" ] || is_returning=yes
  if [ -z "$is_returning" ] && [ "$6" != Always ] && [ "$6" != "$(leftovers_id)" ] && [ -n "$(list_leftovers)" ]; then
    refuse "the host holds leftovers of another cluster"
  fi

  record_baseline
  printf 'format 1\nid %s\nmachine %s\ncluster %s\n' "$2" "$3" "$4" >"$STATE/claim.new"
  sync --data "$STATE/claim.new"
  # Unlike a rename, a link never replaces a file.
  ln "$STATE/claim.new" "$STATE/claim"
  rm "$STATE/claim.new"
  # A cluster's own leftovers are looked at again at its next release.
  [ -n "$is_returning" ] || rm -f "$LEFTOVERS"
  sync --data "$STATE" "${STATE%/*}"
}
