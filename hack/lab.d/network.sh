# shellcheck shell=bash
# A lab's network: a namespace with one bridge, and no link to the machine's own network.

NET=10.77.0 # .1 is a dead-end gateway; .2 to .10 are free for virtual IPs
MAX_HOSTS=40

address() { echo "$NET.$((10 + $1))"; }

in_lab() { nsenter --net="/run/netns/$NETNS" "$@"; }

# pod_routes [N]: commands for "ip -batch" that reach the pods of every host but N.
pod_routes() {
  local peer
  for ((peer = 1; peer <= MAX_HOSTS; peer++)); do
    ((peer == ${1:-0})) || echo "route add 10.244.$peer.0/24 via $NET.$((10 + peer))"
  done
}

create_network() {
  [[ -e /run/netns/$NETNS ]] && return
  ip netns add "$NETNS"
  in_lab sysctl -qew net.ipv4.ip_forward=0 net.bridge.bridge-nf-call-iptables=0
  ip -n "$NETNS" link set lo up
  ip -n "$NETNS" link add br0 address 02:77:00:00:00:00 type bridge
  ip -n "$NETNS" address add "$NET.1/24" dev br0
  ip -n "$NETNS" link set br0 up
  pod_routes | ip -n "$NETNS" -batch -
  in_lab nft -f "$LAB_SOURCE/gateway.nft"
}

remove_network() { [[ ! -e /run/netns/$NETNS ]] || ip netns delete "$NETNS"; }

# add_link N PID: cable host N, whose first process is PID, to the bridge.
add_link() {
  local n=$1 in_host=(nsenter --target "$2" --net)
  ip -n "$NETNS" link add "host$n" type veth peer eth0 address "$(printf '02:77:00:00:00:%02x' "$n")" netns "$2"
  ip -n "$NETNS" link set "host$n" master br0 up
  "${in_host[@]}" ip address add "$(address "$n")/24" dev eth0
  "${in_host[@]}" ip link set eth0 up
  "${in_host[@]}" ip route add default via "$NET.1"
  pod_routes "$n" | "${in_host[@]}" ip -batch -
}

remove_link() { ip -n "$NETNS" link delete "host$1" 2>/dev/null || true; }

# The host keeps its carrier, address and routes; its packets vanish, as behind a dead switch.
unplug() { ip -n "$NETNS" link set "host$1" nomaster; }

plug() { ip -n "$NETNS" link set "host$1" master br0; }
