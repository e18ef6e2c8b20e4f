# shellcheck shell=sh
# main SSH_CONNECTION CLAIM: removes the marker and all records of the claim, and leaves what runs as it is.

main() {
  lock
  marked_by "$2" || ! has_marker || return 0
  ! systemctl --quiet is-active "$OPERATION_UNIT" || refuse "$OPERATION_UNIT is still running"
  # First, since nothing is cleaned without it.
  rm -f "$STATE/claim"
  [ ! -d "$STATE" ] || sync --data "$STATE"
  rm -f /etc/kubernetes/tmp/manifests-compared
  [ ! -d "$STATE" ] || find -H "$STATE" -mindepth 1 -maxdepth 1 ! -name lost+found -exec rm -rf --one-file-system {} +
  rmdir "$STATE" 2>/dev/null || true
  rm -rf --one-file-system "$RUNTIME"
}
