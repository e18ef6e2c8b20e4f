# shellcheck shell=sh
# Prints all that cleaning may change, in a form that is the same on any two hosts in the same state.
ip -o address show scope global | awk '{ print $2, $4 }' | grep -vE '[.:]1[12]/' | sort
ip -o link show | awk '{ sub("@.*", "", $2); print $2 }'
ip route show table all | grep -E '10\.[6-9]\.|table 2004'
ip rule show
ip netns list
for tables in iptables iptables-legacy ip6tables; do "$tables-save" | grep -E '^-A|^:[^ ]* - '; done
nft list tables | grep -vE ' (filter|nat)$'
systemctl is-enabled keepalived
systemctl is-active keepalived
find /etc/cni /etc/keepalived /etc/kubernetes /run/flannel /run/cilium /var/lib/cni /var/lib/calico /var/lib/weave \
  /var/lib/rudderpost /root/.kube /home -type f -printf '%m ' -exec md5sum {} \; 2>/dev/null | sort
grep /run/cilium /proc/mounts
true
