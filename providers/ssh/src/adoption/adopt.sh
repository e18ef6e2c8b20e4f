# shellcheck shell=sh
# main SSH_CONNECTION CLAIM MACHINE CLUSTER JOINED_AT [PATH PATCH]...: creates the marker on a host that is a Node already.
# It writes in Rudderpost's own folder alone.

# An address that kube-vip holds at the moment is not the host's own.
list_own_addresses() {
  list_addresses | while read -r address; do
    ip -o address show to "$address" | grep -qE " $address/(32|128) " &&
      grep -qswF "$address" /etc/kubernetes/manifests/kube-vip* || echo "$address"
  done
}

# The baseline of a host as it would be without the cluster. Cleaning removes no interface, rule or route unless it has
# the name of kube-proxy or a known CNI, so those lists are empty.
record_adopted_baseline() {
  begin_baseline
  : >"$BASELINE/adopted"
  for dir in $KUBERNETES_DIRS $RUN_DIRS $CNI_DIRS; do
    [ "$dir" = /var/lib/etcd ] && [ ! -e /etc/kubernetes/manifests/etcd.yaml ] && [ -n "$(first_file "$dir")" ] && continue
    # A link to a folder of another name may lead to a disk that holds much else.
    target=$(readlink -m "$dir")
    [ "${target##*/}" != "${dir##*/}" ] || printf '%s\n' "$target"
  done >"$BASELINE/dirs"
  for kind in links namespaces chains tables sets services routes policies; do : >"$BASELINE/$kind"; done
  list_own_addresses >"$BASELINE/addresses"
  echo 0 >"$BASELINE/route_localnet"
  if command -v podman >/dev/null; then echo CNI- >"$BASELINE/chains"; fi
  copy_folder cni /etc/cni/net.d
  [ ! -d "$BASELINE/cni" ] || find "$BASELINE/cni" -mindepth 1 ! -name '*podman*' ! -name '*nerdctl*' ! -type d -delete
  ! runs_etcd_service || : >"$BASELINE/etcd-service"
  # Such a unit reads files that cleaning removes, and the host's next cluster would not write them.
  systemctl cat kubelet.service | grep -q KUBELET_KUBEADM_ARGS ||
    systemctl show --property=FragmentPath --value kubelet.service >"$BASELINE/kubelet.unit"
  end_baseline
}

main() {
  lock
  if ! marked_by "$2"; then
    ! has_marker || refuse "the host carries the marker of another claim"
    systemctl --quiet is-active kubelet.service || refuse "the kubelet does not run"
    record_adopted_baseline
    # An update keeps containerd's former configuration here.
    mkdir -p "$RUN"
    write_marker "$2" "$3" "$4" "@$5"
  fi
  shift 5
  while [ $# -gt 0 ]; do
    mkdir -p "${1%/*}"
    printf %s "$2" >"$1"
    sync --data "$1" "${1%/*}"
    shift 2
  done
}
