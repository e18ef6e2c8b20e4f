# shellcheck shell=sh
# main SSH_CONNECTION CLAIM MACHINE CLUSTER: creates the marker, if the host is clean and has none.

# Cleaning goes by this record of how the host was, so that it undoes only what came with the claim.
record_baseline() {
  rm -rf --one-file-system "$STATE/runs" "$STATE/baseline"
  mkdir -p "$STATE/baseline/cni"
  # Only a folder without files may be emptied later, and only where it really is now.
  for dir in $KUBERNETES_DIRS /run/kubeadm /run/cluster-api /var/log/pods /var/log/containers; do
    [ -n "$(first_file "$dir")" ] || readlink -m "$dir"
  done >"$STATE/baseline/dirs"
  list_mounts >"$STATE/baseline/mounts"
  cat /proc/sys/net/ipv4/conf/all/route_localnet >"$STATE/baseline/route_localnet"
  [ ! -d /etc/cni/net.d ] || cp -a /etc/cni/net.d/. "$STATE/baseline/cni/"
  find "$STATE/baseline" \( -type f -o -type d \) -exec sync {} +
}

main() {
  lock
  if marked_by "$2"; then return; fi
  ! has_marker || refuse "it carries the marker of another claim"
  # A request that was delayed on its way must not mark a host that has been given back since.
  ! was_released "$2" || refuse "the claim has been released"
  found=$(find_kubernetes)
  [ -z "$found" ] || refuse "it is not clean: $found"

  record_baseline
  printf 'format 1\nid %s\nmachine %s\ncluster %s\n' "$2" "$3" "$4" >"$STATE/claim.new"
  sync "$STATE/claim.new"
  # Unlike a rename, a link never replaces a file.
  ln "$STATE/claim.new" "$STATE/claim"
  rm "$STATE/claim.new"
  sync "$STATE" "${STATE%/*}"
}
