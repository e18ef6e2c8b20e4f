# shellcheck shell=sh
# Prints whatever a cluster has left on this host.
for folder in /etc/kubernetes /etc/cni/net.d /var/lib/etcd /var/lib/kubelet /var/lib/rudderpost /run/kubeadm; do
  [ ! -d "$folder" ] || find "$folder" ! -type d ! -path '/var/lib/rudderpost/lock'
done
pgrep --list-name '^(kube.*|etcd|coredns|catatonit|httpd)$'
grep /var/lib/kubelet /proc/mounts
iptables-save | grep KUBE-
true
