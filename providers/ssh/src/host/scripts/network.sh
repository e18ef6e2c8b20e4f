# shellcheck shell=sh
# What a cluster does to a host's network. Cleaning removes only what both came with the claim and bears the name
# of kube-proxy or a known CNI, since the host's owner may have changed the network meanwhile. Any tool may be missing.

IPTABLES="iptables ip6tables iptables-legacy ip6tables-legacy iptables-nft ip6tables-nft"

list_addresses() { ip -o address show "$@" | awk '{ sub("/.*", "", $4); print $4 }'; }
list_links() { ip -o link show | awk '{ sub(/(@.*)?:$/, "", $2); print $2 }'; }
list_namespaces() { ip netns list | cut -d' ' -f1; }
list_routes() { ip -o "$@" | awk '{ print $1 ~ /^(blackhole|unreachable|prohibit)$/ ? $2 : $1 }'; }
list_policies() { ip "$1" rule show | sed -n "s/.* lookup \([^ ]*\).*/$1 \1/p"; }
list_tables() { nft list tables | cut -d' ' -f2-; }
list_sets() { ipset list -name; }
list_services() { ipvsadm --save -n | awk '$1 == "-A" { print $2, $3 }'; }

list_chains() {
  for tables in $IPTABLES; do "$tables-save"; done | sed -n 's/^:\([^ ]*\).*/\1/p'
  nft list chains | awk '
    $1 == "table" { table = $2 " " $3 }
    $1 == "chain" && table ~ /^ip6? (filter|nat|mangle|raw)$/ { print $2 }'
}

record_network() {
  for kind in addresses links namespaces chains tables sets services; do "list_$kind" >"$BASELINE/$kind" || true; done
  for family in -4 -6; do list_routes "$family" route show; done >"$BASELINE/routes"
  for family in -4 -6; do list_policies "$family"; done >"$BASELINE/policies"
  cat /proc/sys/net/ipv4/conf/all/route_localnet >"$BASELINE/route_localnet"
}

# One that ran at the claim is the host's own, and so is one that its owner has set up since for something else.
keepalived_is_ours() { [ -e "$BASELINE/keepalived.unit" ] && [ -e "$BASELINE/keepalived.ours" ]; }

# The evidence is about to be deleted, and cleaning may have to be repeated.
recognise_keepalived() {
  for endpoint in $(list_endpoints | appeared addresses '[0-9a-f.:]+'); do
    ! grep -rqswF --include='*.conf' "$endpoint" /etc/keepalived || : >"$BASELINE/keepalived.ours"
  done
}

# appeared KIND PATTERN: the lines of standard input that match as a whole, and that the host lacked at the claim.
appeared() {
  [ -e "$BASELINE/$1" ] || return 0
  grep -xE "$2" | grep -vxFf "$BASELINE/$1" || true
}

# The cluster may be gone by now, so its endpoint is read from the host.
list_endpoints() {
  {
    sed -n 's|^ *server: *https://||p' /etc/kubernetes/admin.conf /etc/kubernetes/super-admin.conf
    sed -nE 's/^ *(controlPlaneEndpoint|apiServerEndpoint): *//p' /run/kubeadm/*.yaml
    sed -nE '/name: *"?(vip_)?address"? *$/{n;s/^ *value: *//p;}' /etc/kubernetes/manifests/kube-vip*
  } | tr -d "\"' " | sed -E 's/^\[([^]]*)\].*/\1/; s/^([^:]*):[0-9]+$/\1/' | sort -u | while read -r name; do
    printf '%s\n' "$name"
    timeout 5 getent ahosts -- "$name" | cut -d' ' -f1
  done
}

# list_virtual_ips SSH_CONNECTION: prints "address/length device". A lease makes an address dynamic.
list_virtual_ips() {
  [ -s "$BASELINE/addresses" ] || return 0
  endpoints=$(list_endpoints || true)
  ip -o address show | grep -vw dynamic | while read -r _ device _ prefix _; do
    address=${prefix%/*}
    printf '%s\n' "$endpoints" | grep -qxF "$address" || continue
    ! grep -qxF "$address" "$BASELINE/addresses" || continue
    case "$1" in *[\ :]"$address "*) continue ;; esac
    keepalived_is_ours || ! grep -rqwF "$address" /etc/keepalived || continue
    echo "$prefix $device"
  done
}

remove_virtual_ips() {
  list_virtual_ips "$1" | while read -r prefix device; do ip address delete "$prefix" dev "$device" || true; done
  left=$(list_virtual_ips "$1")
  [ -z "$left" ] || refuse "the virtual IP ${left%%/*} cannot be removed"
}

# Routes over the host's own interfaces do not go with the CNI's. Calico's have protocol 80, or that of its BIRD.
list_pod_routes() {
  list_routes "$1" route show proto 80
  if [ -e /var/lib/calico/nodename ] && ! grep -qsxE 'bird6?' /proc/[0-9]*/comm; then
    list_routes "$1" route show proto 12
  fi
  sed -nE 's/^FLANNEL(_IPV6)?_NETWORK=//p' /run/flannel/subnet.env | while read -r network; do
    list_routes "$1" route show root "$network"
  done
}

remove_routes() {
  for family in -4 -6; do
    list_pod_routes "$family" | appeared routes '[0-9a-f.:/]+' | while read -r destination; do
      ip "$family" route flush exact "$destination"
    done
    # Cilium's. Its other change, to the priority of the local table, must stay or the host is cut off.
    list_policies "$family" | appeared policies '.* 200[45]' | while read -r _ table; do
      ip "$family" rule delete lookup "$table" && ip "$family" route flush table "$table"
    done
  done
}

list_cluster_links() {
  names='kube-(ipvs0|bridge|dummy-if)|nodelocaldns|cni0|flannel[-.].+|cali[0-9a-f]{11}|.+\.cali(co)?'
  list_links | appeared links "$names|cilium_.+|lxc(_health|[0-9a-f]{12})|weave|vethwe.+|vxlan-6784|antrea-.+"
}

# A family of chains that the host had at the claim, as Podman has CNI-, belongs to the host.
cluster_chains() {
  printf KUBE-
  for prefix in CNI- FLANNEL- cali- CILIUM_ OLD_CILIUM_ WEAVE ANTREA-; do
    [ ! -e "$BASELINE/chains" ] || grep -q "^$prefix" "$BASELINE/chains" || printf '|%s' "$prefix"
  done
}

# Removes the chains and the jumps to them, and leaves every other rule as it is. kube-proxy brings its own iptables
# and may choose either backend, so its chains can be on a host that has only nft.
remove_chains() {
  for tables in $IPTABLES; do
    "$tables-save" | awk -v ours="($1)" '
      /^\*/ { table = $0; count = 0; changes = "" }
      $0 ~ "^:" ours { changes = changes $0 "\n"; chains[count++] = substr($1, 2) }
      /^-A / && $2 !~ "^" ours && ($0 ~ " -[jg] " ours "[^ ]* *$" || (ours ~ /cali/ && /--comment "?cali:/)) {
        sub(/^-A/, "-D"); changes = changes $0 "\n"
      }
      /^COMMIT/ && count { printf "%s\n%s", table, changes; for (i = 0; i < count; i++) print "-X " chains[i]; print }' |
      "$tables-restore" --wait 5 --noflush
  done
  nft --handle list ruleset | awk -v ours="($1)" '
    $1 == "table" { table = $2 " " $3 }
    table !~ /^ip6? (filter|nat|mangle|raw)$/ { next }
    $1 == "chain" { chain = table " " $2; mine = $2 ~ "^" ours }
    $1 == "chain" && mine { print "flush chain", chain; chains[count++] = chain }
    $1 != "chain" && !mine && $0 ~ "(jump|goto) " ours { print "delete rule", chain, "handle", $NF }
    END { for (i = 0; i < count; i++) print "delete chain", chains[i] }' | nft --file /dev/stdin
}

remove_cluster_network() {
  # First, because one of the chains guards the loopback addresses that this setting opens.
  cat "$BASELINE/route_localnet" >/proc/sys/net/ipv4/conf/all/route_localnet || return 0
  list_tables | appeared tables '[a-z6]+ (kube-proxy|calico|flannel-ipv[46]|cni_hostport|cni_plugins_masquerade)' |
    while read -r family table; do nft delete table "$family" "$table"; done
  remove_chains "$(cluster_chains)"
  for set in $(list_sets | appeared sets '(KUBE-|cali[46]|cilium_|weave-).*'); do ipset destroy "$set"; done
  if list_cluster_links | grep -qx kube-ipvs0; then
    list_services | appeared services '.*' | while read -r protocol service; do ipvsadm -D "$protocol" "$service"; done
  fi
  for namespace in $(list_namespaces | appeared namespaces 'cni-[-0-9a-f]+'); do
    [ -n "$(ip netns pids "$namespace")" ] || ip netns delete "$namespace"
  done
  for link in $(list_cluster_links); do ip link delete dev "$link"; done
  # The kernel keeps this device, on which Calico leaves an address.
  for address in $(list_addresses dev tunl0 | appeared addresses '.*'); do
    ip address delete "$address/32" dev tunl0
  done
}

# Prints the first thing that is left, or nothing.
find_cluster_network() {
  {
    list_cluster_links | sed 's/^/the interface /'
    list_chains | grep -E "^($(cluster_chains))" | sed 's/^/the iptables chain /'
    list_tables | appeared tables '.* kube-proxy' | sed 's/^/the nftables table /'
  } | sed -n 1p
}
