# shellcheck shell=bash
# A lab's network: a namespace with two bridges, and no link to the machine's own network. The namespace has an address
# on br0 alone, so only hosts reach one another over br1.

NET=10.77.0 # .1 is a dead-end gateway; .2 to .10 are free for virtual IPs
NET6=fd77:
PRIVATE_NET=10.78.0
MAX_HOSTS=100

address() { echo "$NET.$((10 + $1))"; }

# mac_address N NIC
mac_address() { printf '02:77:00:00:%02x:%02x' "$2" "$1"; }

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
  in_lab sysctl -qew net.ipv4.ip_forward=0 net.bridge.bridge-nf-call-{iptables,ip6tables}=0
  ip -n "$NETNS" link set lo up
  ip -n "$NETNS" link add br0 address 02:77:00:00:00:00 type bridge
  ip -n "$NETNS" address add "$NET.1/24" dev br0
  ip -n "$NETNS" address add "$NET6:1/64" dev br0 nodad
  ip -n "$NETNS" link set br0 up
  ip -n "$NETNS" link add br1 up type bridge
  pod_routes | ip -n "$NETNS" -batch -
  in_lab nft -f "$LAB_SOURCE/gateway.nft"
}

remove_network() {
  stop_daemons "$STATE"/delays/*/*.pid
  [[ ! -e /run/netns/$NETNS ]] || ip netns delete "$NETNS"
}

# add_links N PID: cable host N, whose first process is PID, to both bridges.
add_links() {
  local n=$1 nic
  for nic in 0 1; do
    ip -n "$NETNS" link add "host$n-$nic" up type veth \
      peer "eth$nic" address "$(mac_address "$n" "$nic")" netns "$2"
  done
  plug "$n"
  nsenter --target "$2" --net ip -batch - <<END
address add $(address "$n")/24 dev eth0
address add $NET6:$((10 + n))/64 dev eth0 nodad
address add $PRIVATE_NET.$((10 + n))/24 dev eth1
link set eth0 up
link set eth1 up
route add default via $NET.1
route add ::/0 via $NET6:1
$(pod_routes "$n")
END
}

remove_links() { for nic in 0 1; do ip -n "$NETNS" link delete "host$1-$nic" 2>/dev/null || true; done; }

# The host keeps its carrier, addresses and routes; its packets vanish, as behind a dead switch.
unplug() { for nic in 0 1; do ip -n "$NETNS" link set "host$1-$nic" nomaster; done; }

isolate() {
  ip -n "$NETNS" link show isolated &>/dev/null || ip -n "$NETNS" link add isolated up type bridge
  unplug "$1"
  ip -n "$NETNS" link set "host$1-0" master isolated
}

plug() {
  local first=br0
  [[ ! -e $STATE/delays/$1/wirefilter.pid ]] || first=host$1-br
  ip -n "$NETNS" link set "host$1-0" master "$first"
  ip -n "$NETNS" link set "host$1-1" master br1
}

# stop_daemons PID_FILE...: a file may have outlived its process, so only one that names the file is stopped.
stop_daemons() {
  local file
  for file; do
    if [[ -s $file ]] && grep -qsaF "$file" "/proc/$(<"$file")/cmdline"; then kill -KILL "$(<"$file")"; fi
    rm -f "$file"
  done
}

# delay N MS. Not every kernel has netem, so the packets pass through VDE's wirefilter, between two tap devices.
delay() {
  local folder=$STATE/delays/$1 name=host$1
  [[ ${2:-} =~ ^[0-9]+([.][0-9]+)?$ ]] || die "'delay' needs a number of milliseconds"
  command -v wirefilter >/dev/null || die "'delay' needs the packages vde-switch and vde-wirefilter"
  stop_daemons "$folder/wirefilter.pid"
  if [[ $2 != 0 ]]; then
    if [[ ! -d $folder ]]; then
      mkdir -p "$folder"
      ip -n "$NETNS" -batch - <<END
link add $name-br up type bridge
tuntap add $name-in mode tap
tuntap add $name-out mode tap
link set $name-in up master $name-br
link set $name-out up master br0
END
      in_lab vde_switch --daemon --pidfile "$folder/hub.pid" --hub --tap "$name-in" --sock "$folder/hub"
    fi
    # A cable is never busy, so it must not wait for a core.
    in_lab nice -n -15 wirefilter --daemon --pidfile "$folder/wirefilter.pid" -v "$folder/hub:tap://$name-out" -d "$2"
    until [[ -s $folder/wirefilter.pid && -s $folder/hub.pid ]]; do sleep 0.05; done
    renice -n -15 -p "$(<"$folder/hub.pid")" >/dev/null
  fi </dev/null &>>"$STATE/delays.log"
  plug "$1"
}
