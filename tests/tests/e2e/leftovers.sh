# shellcheck shell=sh
# Prints whatever a cluster has left on this host, apart from the record of its data.
for folder in /etc/kubernetes /etc/cni/net.d /var/lib/etcd /var/lib/kubelet /var/lib/rudderpost /run/kubeadm \
  /var/lib/cni; do
  [ ! -d "$folder" ] || find "$folder" ! -type d ! -path /var/lib/rudderpost/leftovers
done
pgrep --list-name '^(kube.*|etcd|coredns|catatonit|httpd)$'
grep /var/lib/kubelet /proc/mounts
ip netns list
iptables-save 2>/dev/null | grep KUBE-
true
