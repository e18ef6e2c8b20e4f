#!/bin/sh
# before SNAPSHOT: waits for the file, and makes from it the data of a new etcd cluster with this host as its member.
# after: once kubeadm init has run on that data, removes from it the control plane that was.
# trial SNAPSHOT FOLDER [CONFIG QUOTA]: restores into FOLDER in the same way, and has etcd take a write there. Without a
#   kubeadm configuration it uses that of the run which waits in `before`.
# This text passes through Jinja, so it must hold none of its marks.
set -eu
CONFIG=/run/kubeadm/kubeadm.yaml
MANIFEST=/etc/kubernetes/manifests/etcd.yaml
WORK=/run/kubeadm/restore
TRIAL=rudderpost-etcd-trial

fail() {
  echo "$1"
  exit 1
}

flag() { sed -n "s/^ *- --$1=//p" "$WORK/etcd.yaml" | tail -n 1; }
image_in_manifest() { sed -n 's/^ *image: *//p' "$WORK/etcd.yaml"; }
ctr() { command ctr --namespace k8s.io "$@"; }

have_image() {
  images=$(ctr images list --quiet) || fail "containerd's ctr does not work on this host"
  printf '%s\n' "$images" | grep -qxF "$image" || kubeadm config images pull --config "$CONFIG" ||
    fail "the image $image is not on this host, and cannot be pulled"
}

# in_image PROGRAM ARGUMENT...: with $snapshot as /snapshot.db, and $data as /data.
in_image() {
  ctr run --rm --net-host --mount "type=bind,src=$snapshot,dst=/snapshot.db,options=rbind:ro" \
    --mount "type=bind,src=$data,dst=/data,options=rbind:rw" \
    "$image" "restore-etcd-$(cat /proc/sys/kernel/random/uuid)" "$@" </dev/null
}

# The 3.5 images that Kubernetes built have no etcdutl, and the etcdctl of 3.6 cannot restore.
find_restorer() {
  for restorer in etcdutl etcdctl; do
    if in_image "$restorer" snapshot restore --help 2>&1 | grep -q -e --bump-revision; then return; fi
  done
  fail "the image $image does not run, or has no etcdutl or etcdctl of 3.5.10 or later. Set etcd.local.imageTag"
}

# restore ARGUMENT...: makes $data/member.
restore() {
  find_restorer
  # Clients have seen later revisions than the snapshot's, also those of an earlier restore of the same file. A jump
  # past all of those, with all before it compacted, makes every watch start over. No cluster writes 10,000 times a
  # second, so the clock gives such a revision.
  status=$(in_image "$restorer" snapshot status /snapshot.db --write-out json)
  revision=$(printf '%s\n' "$status" | sed -n 's/.*"revision":\([0-9]*\).*/\1/p')
  [ -n "$revision" ] || fail "$restorer did not report the snapshot's revision"
  jump=$(($(date +%s) * 10000 - revision))
  [ "$jump" -gt 0 ] || jump=1000000000
  in_image "$restorer" snapshot restore /snapshot.db --data-dir /data/restored "$@" \
    --initial-cluster-token "$(cat /proc/sys/kernel/random/uuid)" --bump-revision "$jump" --mark-compacted
  mv "$data/restored/member" "$data/member"
  rmdir "$data/restored"
}

before() {
  # The member's name and address must be those that kubeadm is about to give it. The kubelet is not running yet.
  mkdir -p "$WORK"
  kubeadm init phase etcd local --config "$CONFIG"
  mv "$MANIFEST" "$WORK/etcd.yaml"
  snapshot=$1 image=$(image_in_manifest) data=$(flag data-dir)
  have_image

  echo "waiting for the snapshot, which rudderpost etcd restore sends to $snapshot"
  (umask 077 && mkdir -p "${snapshot%/*}")
  : >"$snapshot.awaited"
  for _ in $(seq 7200); do [ -e "$snapshot" ] || sleep 1; done
  rm "$snapshot.awaited"
  [ -e "$snapshot" ] || fail "no snapshot was uploaded within 2 hours; run rudderpost etcd restore again"

  restore --name "$(flag name)" --initial-cluster "$(flag initial-cluster)" \
    --initial-advertise-peer-urls "$(flag initial-advertise-peer-urls)"
  rm "$snapshot"
}

end_trial() {
  ctr tasks delete --force "$TRIAL" >/dev/null 2>&1 || true
  ctr containers delete "$TRIAL" >/dev/null 2>&1 || true
}

trial() {
  snapshot=$1 data=$2
  if [ -n "${3-}" ]; then
    CONFIG=$data/kubeadm.yaml quota=$4
    printf '%s\n' "$3" >"$CONFIG"
    images=$(kubeadm config images list --config "$CONFIG")
    image=$(printf '%s\n' "$images" | grep /etcd:) || fail "kubeadm config images list shows no etcd image"
  else
    image=$(image_in_manifest) quota=$(flag quota-backend-bytes)
  fi
  have_image
  peer=http://127.0.0.1:2380 client=http://127.0.0.1:2379
  restore --name trial --initial-cluster "trial=$peer" --initial-advertise-peer-urls "$peer"

  # The container has a network of its own, so this etcd meets neither the host's member nor any client.
  end_trial
  trap end_trial EXIT
  ctr run --mount "type=bind,src=$data,dst=/data,options=rbind:rw" "$image" "$TRIAL" \
    etcd --name trial --data-dir /data --quota-backend-bytes "${quota:-0}" --log-level error \
    --listen-peer-urls "$peer" --listen-client-urls "$client" --advertise-client-urls "$client" </dev/null &
  server=$!
  for attempt in $(seq 120); do
    sleep 1
    kill -0 "$server" 2>/dev/null || fail "the etcd of $image does not start on the restored data"
    answer=$(ctr tasks exec --exec-id "write-$attempt" "$TRIAL" \
      etcdctl --endpoints "$client" put /rudderpost-trial passed 2>&1 </dev/null) && return
    case $answer in *'space exceeded'* | *corrupt*) break ;; esac
  done
  fail "the etcd of $image takes no write on the restored data: $(printf '%s\n' "$answer" | tail -n 1)"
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
