#!/bin/sh
# before SNAPSHOT: waits for the file, and makes from it the data of a new etcd cluster with this host as its member.
# after: once kubeadm init has run on that data, removes from it the control plane that was.
# This text passes through Jinja, so it must hold none of its marks.
set -eu
CONFIG=/run/kubeadm/kubeadm.yaml
MANIFEST=/etc/kubernetes/manifests/etcd.yaml
WORK=/run/kubeadm/restore

flag() { sed -n "s/^ *- --$1=//p" "$WORK/etcd.yaml" | tail -n 1; }

before() {
  echo "waiting for the snapshot, which rudderpost etcd restore sends to $1"
  for _ in $(seq 3600); do [ -e "$1" ] || sleep 1; done
  [ -e "$1" ] || { echo "no snapshot has arrived in an hour" && exit 1; }

  # The member's name and address must be those that kubeadm is about to give it. The kubelet is not running yet.
  mkdir -p "$WORK"
  kubeadm init phase etcd local --config "$CONFIG"
  mv "$MANIFEST" "$WORK/etcd.yaml"
  image=$(sed -n 's/^ *image: *//p' "$WORK/etcd.yaml") data=$(flag data-dir)
  ctr -n k8s.io images ls -q | grep -qxF "$image" || kubeadm config images pull --config "$CONFIG"

  # Clients have seen later revisions than the snapshot's. A jump past those, with all before it compacted, makes every
  # watch start over.
  ctr -n k8s.io run --rm --net-host \
    --mount "type=bind,src=$1,dst=/snapshot.db,options=rbind:ro" --mount "type=bind,src=$data,dst=/data,options=rbind:rw" \
    "$image" restore-etcd etcdutl snapshot restore /snapshot.db --data-dir /data/restored \
    --name "$(flag name)" --initial-cluster "$(flag initial-cluster)" \
    --initial-advertise-peer-urls "$(flag initial-advertise-peer-urls)" \
    --initial-cluster-token "$(cat /proc/sys/kernel/random/uuid)" --bump-revision 1000000000 --mark-compacted
  mv "$data/restored/member" "$data/member"
  rmdir "$data/restored"
  rm "$1"
}

# This host's Node goes too: under that name the snapshot may hold an earlier Machine's, whose ProviderID cannot change.
after() {
  export KUBECONFIG=/etc/kubernetes/admin.conf
  systemctl stop kubelet
  kubectl delete nodes --selector node-role.kubernetes.io/control-plane
  kubectl --namespace kube-system delete pods --selector tier=control-plane --force --grace-period 0
  systemctl start kubelet
  kubeadm init phase mark-control-plane --config "$CONFIG"
}

"$@"
