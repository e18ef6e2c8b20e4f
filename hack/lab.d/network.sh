# shellcheck shell=bash
# A lab's network: a namespace with two bridges, and no link to the machine's own network. The namespace has an address
# on br0 alone, so only hosts reach one another over br1.

NET=10.77.0 # .1 is a dead-end gateway; .2 to .10 are free for virtual IPs
NET6=fd77:
PRIVATE_NET=10.78.0
MAX_HOSTS=100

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
  ip -n "$NETNS" address add "$NET6:1/64" dev br0 nodad
  ip -n "$NETNS" link set br0 up
  ip -n "$NETNS" link add br1 up type bridge
  pod_routes | ip -n "$NETNS" -batch -
  in_lab nft -f "$LAB_SOURCE/gateway.nft"
}

remove_network() { [[ ! -e /run/netns/$NETNS ]] || ip netns delete "$NETNS"; }

# add_links N PID: cable host N, whose first process is PID, to both bridges.
add_links() {
  local n=$1 nic
  for nic in 0 1; do
    ip -n "$NETNS" link add "host$n-$nic" up type veth \
      peer "eth$nic" address "$(printf '02:77:00:00:%02x:%02x' "$nic" "$n")" netns "$2"
  done
  plug "$n"
  nsenter --target "$2" --net ip -batch - <<END
address add $(address "$n")/24 dev eth0
address add $NET6:$((10 + n))/64 dev eth0 nodad
address add $PRIVATE_NET.$((10 + n))/24 dev eth1
link set eth0 up
link set eth1 up
route add default via $NET.1
$(pod_routes "$n")
END
}

remove_links() { for nic in 0 1; do ip -n "$NETNS" link delete "host$1-$nic" 2>/dev/null || true; done; }

# The host keeps its carrier, addresses and routes; its packets vanish, as behind a dead switch.
unplug() { for nic in 0 1; do ip -n "$NETNS" link set "host$1-$nic" nomaster; done; }

plug() { for nic in 0 1; do ip -n "$NETNS" link set "host$1-$nic" master "br$nic"; done; }
