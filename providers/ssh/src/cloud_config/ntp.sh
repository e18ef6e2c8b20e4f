# shellcheck shell=sh
# ntp, with the client that the host has: chrony, or else systemd-timesyncd.
# shellcheck disable=SC2154

has_unit() { [ "$(systemctl show --property=LoadState --value "$1")" = loaded ]; }

# Sets $unit and $config.
find_client() {
  for unit in chrony.service chronyd.service; do
    for config in /etc/chrony/chrony.conf /etc/chrony.conf; do
      if [ -f "$config" ] && has_unit "$unit"; then return; fi
    done
  done
  unit=systemd-timesyncd.service config=/etc/systemd/timesyncd.conf.d/cloud-init.conf
  has_unit "$unit" || fail "neither chrony nor systemd-timesyncd is installed. Install one on the host, or from bootcmd"
}

# set_up_ntp POOLS SERVERS: both are lists of plain names. With none, the host keeps its sources.
set_up_ntp() {
  find_client
  if [ -n "$1$2" ]; then
    before=
    if [ -e "$config" ]; then
      before=$(cat "$config")
      remember ntp/before.new
      cat "$config" >"$undo/ntp/before.new"
      sync --data "$undo/ntp/before.new"
      mv "$undo/ntp/before.new" "$undo/ntp/before"
    fi
    remember ntp/config "$config"
    if [ -e "$config" ] && [ ! -e "$config.dist" ]; then
      remember ntp/dist
      cp -p "$config" "$config.dist"
    fi
    mkdir -p "${config%/*}"
    if [ "$unit" = systemd-timesyncd.service ]; then
      printf '[Time]\nNTP=%s\n' "$2${2:+${1:+ }}$1"
    else
      # The paths and limits in the rest of the file are the distribution's or the site's.
      printf '%s\n' "$before" | sed -E '/^[[:space:]]*(pool|server|peer|sourcedir)[[:space:]]/d'
      for name in $1; do echo "pool $name iburst"; done
      for name in $2; do echo "server $name iburst"; done
    fi >"$config"
  fi
  systemctl --quiet is-active "$unit" || remember ntp/started
  remember ntp/unit "$unit"
  bring_up restart "$unit" || fail "$unit does not start; see journalctl -u $unit"
}
