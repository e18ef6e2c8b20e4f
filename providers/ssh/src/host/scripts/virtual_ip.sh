# shellcheck shell=sh
# main SSH_CONNECTION ADDRESS PORT: says whether anything has the address, as this host sees it.

# Few hosts have ping, and POSIX sh has no sockets.
knock() {
  if command -v bash >/dev/null; then
    # shellcheck disable=SC2016
    timeout 3 bash -c ': <"/dev/tcp/$1/$2"' knock "$1" "$2"
  else
    timeout 3 ping -c 1 "$1"
  fi >/dev/null 2>&1
}

main() {
  command -v ip >/dev/null || refuse "ip is not installed, so the host cannot check whether $2 is in use"
  command -v bash >/dev/null || command -v ping >/dev/null || refuse "the host needs bash or ping to check whether $2 is in use"
  case $(ip -o route get "$2" 2>/dev/null) in
    local\ *) say virtual-ip own ;;
    '' | *' via '*) if knock "$2" "$3"; then say virtual-ip answers; else say virtual-ip elsewhere; fi ;;
    *)
      # A server that drops every packet still answers ARP. The cache may remember one that has left.
      ip neighbour flush to "$2" >/dev/null
      if knock "$2" "$3"; then answer=answers; else answer=free; fi
      mac=$(ip neighbour show to "$2" nud reachable | sed -n '1s/.* lladdr \([^ ]*\).*/\1/p')
      if [ -n "$mac" ]; then say virtual-ip "answers $mac"; else say virtual-ip "$answer"; fi
      ;;
  esac
}
