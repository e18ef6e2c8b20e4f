#!/bin/sh
# Usage: guard-metadata ADDRESS...
# Lets only root in the host's own network namespace reach these addresses. It is safe to repeat.
set -eu

# Routing rules outlast a reloaded firewall, and no CNI's chains come before them. systemd-networkd removes rules that
# it does not know, except the kernel's.
rule() {
  family=$1 priority=$2 address=$3
  shift 3
  ip "$family" rule list priority "$priority" | grep -qF " to $address " ||
    ip "$family" rule add priority "$priority" to "$address" protocol kernel "$@"
}

matches=
for address; do
  case $address in
    *:*)
      [ -e /proc/net/if_inet6 ] || continue
      family=-6 header=ip6
      ;;
    *) family=-4 header=ip ;;
  esac
  rule "$family" 1 "$address" iif lo uidrange 0-0 lookup main
  rule "$family" 2 "$address" prohibit
  matches="$matches $header/$address"
done

# eBPF redirects, macvlan and sockets that are bound to a device get around routing, but not around the device's
# egress hook. Root's packets pass it by their priority, which a packet loses when it leaves a Pod's namespace.
filter() {
  pass=$(od -An -N2 -tx2 /dev/urandom | tr -d ' '):100
  echo 'table inet guard_metadata; delete table inet guard_metadata'
  echo 'table netdev guard_metadata; delete table netdev guard_metadata'
  echo 'table inet guard_metadata { chain output { type filter hook output priority -400;'
  for match in $matches; do
    echo "${match%/*} daddr ${match#*/} meta skuid > 0 drop"
    echo "${match%/*} daddr ${match#*/} meta priority set $pass"
  done
  echo '}; }'
  echo 'table netdev guard_metadata {'
  # The network cards, and whatever carries a default route.
  {
    for path in /sys/class/net/*/device; do [ ! -e "$path" ] || basename "${path%/*}"; done
    { ip -4 route show default; ip -6 route show default; } | sed -n 's/.* dev \([^ ]*\).*/\1/p'
  } | sort -u | while read -r device; do
    echo "chain egress_$(cat "/sys/class/net/$device/ifindex") { type filter hook egress device \"$device\" priority 0;"
    for match in $matches; do echo "${match%/*} daddr ${match#*/} meta priority != $pass drop"; done
    echo '}'
  done
  echo '}'
}

filter | nft --file /dev/stdin ||
  echo "guard-metadata: only routing rules guard $*; the egress filter needs nft 1.0.1 and Linux 5.16" >&2
