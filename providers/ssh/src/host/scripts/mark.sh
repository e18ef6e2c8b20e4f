# shellcheck shell=sh
# main SSH_CONNECTION CLAIM MACHINE CLUSTER CLUSTER_ID ACCEPTED: creates the marker, if the host is clean and has none.
# Another cluster's leftovers must have the ID that is ACCEPTED.

record_baseline() {
  begin_baseline
  # Only a folder without files may be emptied later, and only where it really is now.
  for dir in $KUBERNETES_DIRS $RUN_DIRS $CNI_DIRS; do
    [ -n "$(first_file "$dir")" ] || readlink -m "$dir"
  done >"$BASELINE/dirs"
  record_network 2>/dev/null
  copy_folder cni /etc/cni/net.d
  if ! systemctl --quiet is-active keepalived.service; then
    systemctl is-enabled keepalived.service >"$BASELINE/keepalived.unit" 2>/dev/null || true
    copy_folder keepalived /etc/keepalived
  fi
  end_baseline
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
  write_marker "$2" "$3" "$4" now
  # A cluster's own leftovers are looked at again at its next release.
  [ -n "$is_returning" ] || rm -f "$LEFTOVERS"
  sync --data "$STATE"
}
