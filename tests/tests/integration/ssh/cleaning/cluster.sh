# shellcheck shell=sh
# What a control plane with keepalived, kube-vip, kube-proxy and several CNIs leaves, in their own names.
set -e
mkdir -p /etc/kubernetes/manifests /run/kubeadm /root/.kube /run/flannel /var/lib/cni/networks /var/lib/calico \
  /etc/cni/net.d/multus.d /run/cilium/cgroupv2 /var/lib/rudderpost/files
printf 'clusters:\n- cluster:\n    server: https://%s:6443\n' 10.77.0.3 10.77.0.2 10.77.0.5 10.77.0.6 \
  >/etc/kubernetes/admin.conf
cp /etc/kubernetes/admin.conf /root/.kube/config
echo 'controlPlaneEndpoint: "[fd77:0::3]:6443"' >/run/kubeadm/kubeadm.yaml
printf '    - name: address\n      value: 10.77.0.4\n' >/etc/kubernetes/manifests/kube-vip.yaml
ip address add 10.77.0.3/32 dev eth0
ip address add 10.77.0.4/32 dev eth0
ip address add fd77::3/128 dev eth0 nodad

cat >/etc/keepalived/keepalived.conf <<END
vrrp_instance api {
  state MASTER
  interface eth0
  virtual_router_id 51
  priority 255
  virtual_ipaddress {
    10.77.0.5
  }
}
END
touch /etc/keepalived/check.sh
systemctl --quiet enable --now keepalived

echo FLANNEL_NETWORK=10.8.0.0/15 >/run/flannel/subnet.env
touch /var/lib/cni/networks/10.8.0.2 /var/lib/calico/nodename /etc/cni/net.d/multus.d/token /var/lib/rudderpost/files/a
mv /etc/cni/net.d/87-podman.conflist /etc/cni/net.d/87-podman.conflist.cilium_bak
mount -t tmpfs cgroup /run/cilium/cgroupv2
ip link add flannel.1 type vxlan id 1 dstport 8472
ip link add cilium_host type veth peer cilium_net
ip link add kube-ipvs0 type bridge
ip netns add cni-1111
ip link add cali0123456789a type veth peer eth0 netns cni-1111
ip route add 10.8.1.0/24 via 10.77.0.12
ip route add blackhole 10.7.0.0/26 proto 80
ip route add blackhole 10.7.1.0/26 proto 12
ip rule add fwmark 0x200/0xf00 lookup 2004 priority 9
ip route add local default dev lo table 2004
for tables in iptables iptables-legacy ip6tables; do
  for chain in KUBE-FORWARD FLANNEL-FWD cali-FORWARD CILIUM_FORWARD; do
    "$tables" -N "$chain"
    "$tables" -A "$chain" -j RETURN
    "$tables" -A FORWARD -m comment --comment 'a "b" c' -j "$chain"
  done
  "$tables" -A FORWARD -m comment --comment cali:abc -m mark --mark 0x10000 -j ACCEPT
done
nft add table ip kube-proxy
