# shellcheck shell=sh
# What the host's owner, and its DHCP client, do while it is claimed.
set -e
ip address add 10.77.0.6/32 dev eth0 valid_lft 900 preferred_lft 900
ip address add 10.77.0.7/32 dev eth0
ip link add lxcbr0 type bridge
ip netns add vpn
ip route add 10.6.0.0/24 via 10.77.0.1
ip rule add from 10.77.0.7 lookup 7 priority 77
iptables -A FORWARD -p udp --dport 9 -j DROP
iptables-legacy -A FORWARD -p udp --dport 9 -j DROP
iptables -t nat -N CNI-PODMAN2
nft add table inet theirs
