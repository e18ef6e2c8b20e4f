# shellcheck shell=sh
# main SSH_CONNECTION CLAIM [survey] [RUN]: reports the host's facts, its marker and a run. Changes nothing.
# A host with a marker is surveyed only on request, because a run is followed by inspecting it twice a second.

# The address that this connection arrived at; through a local tunnel, the one that the default route leaves from.
own_address() {
  address=$(echo "$1" | cut -d' ' -f3)
  case $address in
    '' | 127.* | ::1 | *%*)
      device=$(ip -o route show default | sed -n '1s/.* dev \([^ ]*\).*/\1/p')
      # A virtual IP has a network to itself, and comes last.
      ip -o address show dev "$device" scope global | awk '
        { alone = $4 ~ ($3 == "inet" ? "/32$" : "/128$"); sub("/.*", "", $4) }
        !alone && !found { found = $4 }
        NR == 1 { first = $4 }
        END { print found ? found : first }'
      ;;
    *) echo "$address" ;;
  esac
}

main() {
  [ -d /run/systemd/system ] || refuse "the host does not run systemd; install a distribution that does"
  missing=
  for tool in awk base64 find flock grep sed systemd-run tac timeout umount; do
    command -v "$tool" >/dev/null || missing="$missing $tool"
  done
  [ -z "$missing" ] || refuse "the host lacks programs that every operation needs; install them:$missing"
  [ -s /etc/machine-id ] || refuse "/etc/machine-id is empty; run systemd-machine-id-setup"

  printf '@hostname %s\n@architecture %s\n' "$(uname -n)" "$(uname -m)"
  printf '@machine-id %s\n@boot-id %s\n' "$(cat /etc/machine-id)" "$(cat /proc/sys/kernel/random/boot_id)"
  printf '@address %s\n' "$(own_address "$1" 2>/dev/null)"
  sed -n 's/^PRETTY_NAME=/@os /p' /etc/os-release || true
  echo
  say kernel "$(uname -r)"
  say_capacity 2>/dev/null || true
  if [ -n "${4-}" ]; then
    choose_run "$4"
  elif [ -n "${3-}" ] || ! has_marker; then
    survey 2>/dev/null || true
  fi

  if marked_by "$2" || { [ -n "${4-}" ] && may_operate "$2"; }; then
    say marker ours
    say_run
  elif has_marker; then
    say marker foreign
    head -n 8 "$STATE/claim" | say_lines holder
  else
    if [ -n "$2" ] && was_released "$2"; then say marker released; else say marker none; fi
    find_kubernetes | say_lines kubernetes
    say_leftovers
  fi
}
