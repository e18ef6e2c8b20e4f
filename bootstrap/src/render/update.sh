# shellcheck shell=sh
# The steps of an update in place. The document's commands read this file and call them, all in one shell.
#
# Whatever is about to change is first kept in $KEPT, which stays until the update has succeeded or been undone. So
# any update can begin by putting back what an earlier one has left half-done.
set -e
WORK=/run/kubeadm/update
KEPT=/etc/kubernetes/tmp/before-update
MANIFESTS=/etc/kubernetes/manifests
LABEL=rudderpost.cluster.x-k8s.io/update
restarted=
kubelet_restarted=
was_ready=

fail() {
  echo "$1" >&2
  exit 1
}

# put FILE PATH: the kubelet takes no notice of a file whose name starts with a dot.
put() {
  mkdir -p "${2%/*}/"
  # Not its SELinux label, which is that of the folder that it comes from.
  cp -Pp --remove-destination "$1" "${2%/*}/.${2##*/}.new"
  [ -L "$1" ] || sync --data "${2%/*}/.${2##*/}.new"
  mv -fT "${2%/*}/.${2##*/}.new" "$2"
}

entry_of() { printf '%s/%s\n' "$KEPT" "$(printf %s "$1" | sha256sum | cut -c1-16)"; }

# keep PATH: records the file as it is, or that there is none, before it is first changed.
keep() {
  entry=$(entry_of "$1")
  [ ! -e "$entry.path" ] || return 0
  [ ! -d "$1" ] || fail "$1 is a folder, and cannot be replaced by a file"
  (umask 077 && mkdir -p "$KEPT")
  echo 'format 1' >"$KEPT/format"
  if [ -e "$1" ] || [ -L "$1" ]; then cp -a "$1" "$entry.old"; fi
  printf %s "$1" >"$entry.path"
  find "$KEPT" ! -type l -exec sync --data {} +
}

state_of() { { stat -c '%F %a %u %g' "$1" && sha256sum <"$1"; } 2>/dev/null || true; }

# put_back [COMPONENTS]: leaves out the manifests of those.
put_back() {
  [ -s "$KEPT/format" ] || return 0
  grep -qx 'format 1' "$KEPT/format" || fail "$KEPT is in a format that this version cannot read"
  for entry in "$KEPT"/*.path; do
    [ -s "$entry" ] || continue
    path=$(cat "$entry")
    for component in ${1-}; do [ "$path" != "$MANIFESTS/$component.yaml" ] || continue 2; done
    # One that could not be written, as on a read-only disk, cannot be put back either.
    [ "$(state_of "$path")" != "$(state_of "${entry%.path}.old")" ] || continue
    echo "restoring $path"
    if [ -e "${entry%.path}.old" ] || [ -L "${entry%.path}.old" ]; then put "${entry%.path}.old" "$path"; else rm -f "$path"; fi
  done
}

# This server's own API server, so that another's good health proves nothing.
own_kubectl() {
  endpoint=$(sed -n 's/.*kube-apiserver.advertise-address.endpoint: *//p' "$MANIFESTS/kube-apiserver.yaml" | tr -d "\"'")
  kubectl --kubeconfig /etc/kubernetes/admin.conf --server "https://$endpoint" --namespace kube-system "$@"
}

node_is_ready() {
  command -v kubectl >/dev/null && [ "$(kubectl --kubeconfig /etc/kubernetes/kubelet.conf --request-timeout 5s \
    get node "$NODE" --output 'jsonpath={.status.conditions[?(@.type=="Ready")].status}' 2>/dev/null)" = True ]
}

# begin ID NODE SECONDS [STATUS]: with a STATUS, a failure is undone and ends with that.
begin() {
  ID=$1 NODE=$2 PATIENCE=$3 UNDONE=${4-}
  if node_is_ready; then was_ready=yes; fi
  ls /var/log/pods >"$WORK/earlier-pods" 2>/dev/null || true
  trap 'end $?' EXIT
  put_back
  systemctl start kubelet
}

end() {
  trap - EXIT
  set +e
  status=$1
  if [ "$status" != 0 ] && [ -n "$UNDONE" ]; then
    # The cause is what must be seen at the end of the log.
    (set -e && undo) >"$WORK/undoing" 2>&1
    case $? in
      0) echo "The server is as it was before, and healthy." && status=$UNDONE ;;
      *) echo "The rollback has failed too: $(tail -n 1 "$WORK/undoing")" ;;
    esac
  fi
  rm -rf "$WORK"
  exit "$status"
}

undo() {
  [ -s "$KEPT/format" ] || return 0
  put_back "$restarted"
  ID=$ID-undone
  ls /var/log/pods >"$WORK/earlier-pods" 2>/dev/null || true
  [ -z "$kubelet_restarted" ] || restart_kubelet
  for component in $restarted; do label "$(entry_of "$MANIFESTS/$component.yaml").old" "$component"; done
  verify
}

check_programs() {
  found=$(kubeadm version --output short)
  [ "${found%%+*}" = "${1%%+*}" ] || fail "kubeadm has version $found. Install kubeadm and kubelet $1 on this server"
}

# await_cluster VERSION: kubeadm reads the version from the cluster, which may be just coming up after a power cut.
await_cluster() {
  deadline=$(($(date +%s) + PATIENCE))
  until stored=$(kubectl --kubeconfig /etc/kubernetes/admin.conf --namespace kube-system --request-timeout 5s \
    get configmap kubeadm-config --output 'jsonpath={.data.ClusterConfiguration}' 2>"$WORK/complaint"); do
    [ "$(date +%s)" -lt "$deadline" ] || fail "the API server does not answer: $(tail -n 1 "$WORK/complaint")"
    sleep 2
  done
  stored=$(printf '%s\n' "$stored" | sed -n 's/^kubernetesVersion: *//p' | tr -d "\"'")
  [ "$stored" = "$1" ] || fail "ConfigMap kube-system/kubeadm-config has version $stored, not $1. Retry the update"
}

# retry_while_unreachable KUBEADM...: kubeadm begins by reading the cluster's settings, and gives up on that within a
# second, which a virtual IP may need to move. It has then changed nothing.
retry_while_unreachable() {
  deadline=$(($(date +%s) + PATIENCE))
  while :; do
    { "$@" 2>&1 && echo 0 >"$WORK/status" || echo $? >"$WORK/status"; } | tee "$WORK/output"
    status=$(cat "$WORK/status")
    if [ "$status" = 0 ] || [ "$(date +%s)" -ge "$deadline" ]; then return "$status"; fi
    grep -q 'unable to fetch the kubeadm-config ConfigMap' "$WORK/output" || return "$status"
    sleep 2
  done
}

# write_file NUMBER PATH
write_file() {
  path=$(readlink -m "$2")
  keep "$path"
  put "$WORK/files/$1" "$path"
}

remove_file() {
  keep "$1"
  rm -f "$1"
}

# set_password NUMBER USER SHA256: only in the place of the hash with that sum, which the server was given. An account
# that was there before, or whose password has been changed since, keeps its own. One that is locked stays so.
set_password() {
  present=$(getent shadow "$2" | cut -d: -f2)
  if [ "$(printf %s "${present#!}" | sha256sum | cut -d' ' -f1)" != "$3" ]; then
    echo "the password of $2 was not set from the Secret, or was changed since, so it is left unchanged"
    return
  fi
  keep /etc/shadow
  # chpasswd's complaints may quote the hash.
  printf '%s:%s\n' "$2" "$(cat "$WORK/passwords/$1")" | chpasswd --encrypted >/dev/null 2>&1 ||
    fail "chpasswd refuses the password of $2. Give a hash, as from: openssl passwd -6"
  case $present in '!'*) usermod --lock "$2" ;; esac
}

# fill_config FILE: where the spec names no address, kubeadm might now choose a virtual IP.
fill_config() {
  address=$(sed -n 's/^ *- --advertise-address=//p' "$MANIFESTS/kube-apiserver.yaml" | tail -n 1)
  sed -i "s/CURRENT-ADDRESS/\"$address\"/" "$1"
}

# issue_serving_certificate FOLDER
issue_serving_certificate() {
  remove_file "$1/apiserver.crt"
  remove_file "$1/apiserver.key"
  fill_config "$WORK/kubeadm.yaml"
  kubeadm init phase certs apiserver --config "$WORK/kubeadm.yaml"
}

# renew_certificates FOLDER
renew_certificates() {
  for file in "$1"/*.crt "$1"/*.key "$1"/etcd/*.crt "$1"/etcd/*.key /etc/kubernetes/*.conf; do
    case ${file##*/} in ca.* | *-ca.* | sa.key | kubelet.conf) ;; *) [ ! -e "$file" ] || keep "$file" ;; esac
  done
  fill_config "$WORK/kubeadm.yaml"
  kubeadm certs renew all --config "$WORK/kubeadm.yaml"
}

# generate_manifest COMPONENT CONFIG FOLDER: kubeadm writes to a folder that stands in for the kubelet's.
generate_manifest() {
  case $1 in etcd) phase='etcd local' ;; *) phase="control-plane ${1#kube-}" ;; esac
  fill_config "$2"
  mkdir -p "$3"
  # shellcheck disable=SC2016,SC2086
  unshare --mount sh -ec 'mount --bind "$1" "$2" && shift 2 && "$@"' sh "$3" "$MANIFESTS" \
    kubeadm init phase $phase --config "$2"
}

# The restart puts it in place, so that the kubelet sees one change and not two.
write_manifest() { generate_manifest "$1" "$WORK/kubeadm.yaml" "$WORK/manifests"; }

# label FILE COMPONENT: a new label makes the kubelet replace the Pod, and tells the new one from the old.
label() {
  cp -p "$1" "$WORK/manifest"
  awk -v name="    $LABEL:" -v id="$ID" '
    index($0, name) != 1 { print }
    !done && $0 == "  labels:" { print name, "\"" id "\""; done = 1 }' "$1" >"$WORK/manifest"
  put "$WORK/manifest" "$MANIFESTS/$2.yaml"
}

restart() {
  for component; do
    keep "$MANIFESTS/$component.yaml"
    restarted="$restarted $component"
    file=$WORK/manifests/$component.yaml
    [ -e "$file" ] || file=$MANIFESTS/$component.yaml
    label "$file" "$component"
  done
  await_health
}

kubelet_process() { systemctl show --property=MainPID --value kubelet; }

# One that refuses its arguments or its configuration ends within seconds, and systemd starts another.
# It comes last: one that starts while its API server is down takes minutes to replace a Pod.
restart_kubelet() {
  kubelet_restarted=yes
  systemctl daemon-reload
  systemctl reset-failed kubelet 2>/dev/null || true
  systemctl restart kubelet
  first=$(kubelet_process)
  sleep 10
  if [ "$first" = 0 ] || [ "$first" != "$(kubelet_process)" ]; then
    journalctl --no-pager --output cat --lines 8 --unit kubelet | cut -c1-300
    fail "the kubelet does not keep running"
  fi
}

# The logs of a component's new Pod, one for each start, the latest first.
logs_of() {
  find /var/log/pods -path "/var/log/pods/kube-system_$1-${NODE}_*/$1/*.log" 2>/dev/null |
    grep -vFf "$WORK/earlier-pods" | sort -rV
}

pod_is_ready() {
  [ "$(own_kubectl --request-timeout 5s get pods --selector "component=$1,$LABEL=$ID" --field-selector "spec.nodeName=$NODE" \
    --output 'jsonpath={..conditions[?(@.type=="Ready")].status}' 2>/dev/null)" = True ]
}

await_health() {
  deadline=$(($(date +%s) + PATIENCE))
  while :; do
    lacking=
    for component in $restarted; do
      pod_is_ready "$component" || lacking=${lacking:-$component}
      # A component may end once or twice while the one that it depends on restarts.
      case $(logs_of "$component" | head -n 1) in */[3-9].log) pod_is_ready "$component" || give_up "$component" "keeps crashing" ;; esac
    done
    if [ -z "$lacking" ] && { [ -z "$was_ready" ] || node_is_ready; }; then break; fi
    [ "$(date +%s)" -lt "$deadline" ] || give_up "${lacking:-the Node}" "is not ready after $PATIENCE seconds"
    sleep 2
  done
}

verify() {
  await_health
  rm -rf "$KEPT"
}

give_up() {
  log=$(logs_of "$1" | head -n 2 | tail -n 1)
  [ -z "$log" ] || tail -n 6 "$log" | cut -d' ' -f4- | cut -c1-300
  fail "$1 $2"
}
