# shellcheck shell=sh
# A host that has things of its own, some of them with the names that clusters use.
set -e
ip address add 10.77.0.2/32 dev eth0
ip link add cni0 type bridge
ip netns add cni-0000
ip route add 10.9.0.0/24 via 10.77.0.1 proto 80
iptables -t nat -N CNI-PODMAN
iptables -t nat -A POSTROUTING -j CNI-PODMAN
mkdir -p /var/lib/weave /etc/cni/net.d /home/ops/.kube
echo theirs >/var/lib/weave/data
echo theirs >/etc/cni/net.d/87-podman.conflist
echo theirs >/home/ops/.kube/config
echo '# theirs' >/etc/keepalived/keepalived.conf
