# shellcheck shell=sh
# The part of cleaning that takes back a cluster's proxy, authorities, mirrors and sandbox image. Programs stay.

update_trust() {
  if command -v update-ca-trust >/dev/null; then
    update-ca-trust
  elif command -v update-ca-certificates >/dev/null; then
    update-ca-certificates --fresh >/dev/null
  fi
}

# restore_lent_file ENTRY: the file as it was before the claim.
restore_lent_file() {
  path=$(cat "$1")
  case $path in *.crt) authorities=changed ;; esac
  rm -f "$path" "$path.new"
  if [ -e "${1%.path}.old" ] || [ -L "${1%.path}.old" ]; then
    cp -a "${1%.path}.old" "$path"
    [ -L "$path" ] || sync --data "$path"
  fi
  case $path in /etc/rudderpost/* | */hosts.toml | */*.service.d/*) rmdir "${path%/*}" 2>/dev/null || true ;; esac
}

undo_installation() {
  kept=$STATE/baseline/installation
  [ -s "$kept/format" ] || return 0
  grep -qx 'format 1' "$kept/format" || refuse "$kept is in a format that this version cannot read"
  authorities=
  for entry in "$kept"/*.path; do
    [ ! -s "$entry" ] || restore_lent_file "$entry"
  done
  [ -z "$authorities" ] || update_trust || refuse "the store of certificate authorities cannot be updated"
  # A running containerd still holds the credentials.
  systemctl daemon-reload
  ! systemctl --quiet is-active containerd.service || bring_up restart containerd.service ||
    refuse "containerd.service does not start with its former settings"
  # A later part of the cleaning may be retried for days.
  rm "$kept/format"
}
