# shellcheck shell=sh
# The step of an upgrade that saves etcd's data. It is read after update.sh.

SNAPSHOTS=/etc/kubernetes/tmp

# flag_of COMPONENT NAME
flag_of() { sed -n "s/^ *- [\"']\{0,1\}--$2=//p" "$MANIFESTS/$1.yaml" | tail -n 1 | tr -d "\"'"; }

# The next two leave the snapshot in $saved.
save_stacked_etcd() {
  saved=$(flag_of etcd data-dir)/snapshot.db
  keys=$(dirname "$(flag_of etcd trusted-ca-file)") url=$(flag_of etcd advertise-client-urls)
  own_kubectl exec "etcd-$NODE" -- etcdctl --endpoints "${url%%,*}" --cacert "$keys/ca.crt" \
    --cert "$keys/healthcheck-client.crt" --key "$keys/healthcheck-client.key" snapshot save "$saved"
}

# A member that is cut off from the quorum gives a snapshot too, of old data. It is not healthy.
save_external_etcd() {
  saved=$SNAPSHOTS/snapshot.db
  for url in $(flag_of kube-apiserver etcd-servers | tr , ' '); do
    external_etcdctl "$url" endpoint health && external_etcdctl "$url" snapshot save "$saved" && return
  done
  return 1
}

# external_etcdctl URL ARGUMENT...: etcdctl refuses a flag that one of its variables sets too.
external_etcdctl() {
  env -i PATH="$PATH" etcdctl --cacert "$(flag_of kube-apiserver etcd-cafile)" \
    --cert "$(flag_of kube-apiserver etcd-certfile)" --key "$(flag_of kube-apiserver etcd-keyfile)" --endpoints "$@"
}

# snapshot_etcd stacked|external VERSION [again]: only the last upgrade's snapshot is kept, and so is kubeadm's own copy
# of etcd's folder. An upgrade that has failed has not ended, so what was saved before it stays.
snapshot_etcd() {
  snapshot=$SNAPSHOTS/etcd-before-$2.db
  if [ -e "$KEPT/snapshot" ] || { [ -n "${3-}" ] && [ -e "$snapshot" ]; }; then return; fi
  if [ "$1" = external ] && ! command -v etcdctl >/dev/null; then
    echo "this server has no etcdctl, so it saves no snapshot of the external etcd"
    return
  fi
  (umask 077 && mkdir -p "$KEPT")
  deadline=$(($(date +%s) + PATIENCE))
  # A kubelet that has just started does not know its Pods yet.
  until "save_$1_etcd"; do
    [ "$(date +%s)" -lt "$deadline" ] || fail "cannot save an etcd snapshot within $PATIENCE seconds"
    sleep 5
  done
  rm -rf "$SNAPSHOTS"/etcd-before-* "$SNAPSHOTS"/kubeadm-backup-*
  mv "$saved" "$snapshot.part"
  sync --data "$snapshot.part"
  mv "$snapshot.part" "$snapshot"
  echo "$snapshot" >"$KEPT/snapshot"
  sync --data "$KEPT/snapshot" "$KEPT"
  echo "saved $snapshot"
}
