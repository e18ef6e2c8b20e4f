# shellcheck shell=sh
# main SSH_CONNECTION CLAIM CLUSTER_ID EXPECTED: undoes the claim's work, proves the host clean, and removes the marker last.
# EXPECTED has a line "KIND PATH" for each place where search.sh is to look for leftovers.
# docs/reference/cleaning.md lists all that it removes.

stop_unit() {
  systemctl stop "$1" 2>/dev/null || true
  ! systemctl --quiet is-active "$1" || refuse "$1 does not stop"
}

stop_keepalived() {
  keepalived_is_ours || return 0
  grep -qx enabled "$BASELINE/keepalived.unit" || systemctl --quiet disable keepalived.service 2>/dev/null || true
  stop_unit keepalived.service
}

# A host that is back from the dead may be taking the virtual IP from a living control plane, so that ends first.
stop_services() {
  recognise_keepalived 2>/dev/null
  stop_keepalived
  systemctl kill --signal KILL "$OPERATION_UNIT" 2>/dev/null || true
  systemctl stop "$UNIT" "$OPERATION_UNIT" 2>/dev/null || true
  unit_is=$(unit_state)
  [ "$unit_is" = stopped ] || refuse "$UNIT does not stop"
  rm -f "$RUNTIME/bootstrap.sh" "$RUNTIME/operation.sh"
  # The run may have started it again.
  stop_keepalived
  stop_unit kubelet.service
}

# signal_pods SIGNAL: succeeds once no Pod has a process left, and fails after ten seconds.
signal_pods() {
  for pid in $(pod_processes); do kill -s "$1" "$pid" 2>/dev/null || true; done
  for _ in $(seq 50); do
    [ -n "$(pod_processes)" ] || return 0
    sleep 0.2
  done
  return 1
}

# Sets $path to a mount's target without its escapes. The dot keeps a final newline.
decode_target() {
  path=$1
  case $1 in *\\*)
    path=$(printf '%b.' "$(printf %s "$1" | sed 's/\\/\\0/g')")
    path=${path%.}
    ;;
  esac
}

# The folders in which cleaning deletes.
guarded_dirs() {
  cat "$BASELINE/dirs" "$BASELINE"/*.path 2>/dev/null || true
  readlink -m "$STATE"
}

# Prints the targets that stand in the way: every mount below such a folder, and one on the folder itself unless
# it was there when the host was claimed.
blocking_mounts() {
  guarded=$(guarded_dirs)
  list_mounts | while read -r target rest; do
    decode_target "$target"
    while IFS= read -r dir; do
      case $path in
        "$dir"/*) printf '%s\n' "$target" ;;
        "$dir") grep -qxF "$target $(identify_mount "$rest")" "$BASELINE/mounts" || printf '%s\n' "$target" ;;
      esac
    done <<END
$guarded
END
  done
}

# Never lazily: a busy mount must stay visible, so that nothing is deleted through it.
unmount() {
  # A mount can hide an older one below it, which only the next round reaches.
  for _ in 1 2; do
    blocking_mounts | while read -r target; do
      decode_target "$target"
      timeout 15 umount --no-canonicalize "$path" 2>/dev/null || true
    done
  done
}

refuse_if_mounted() {
  left=$(blocking_mounts)
  [ -n "$left" ] || return 0
  decode_target "$(printf '%s\n' "$left" | head -n 1)"
  refuse "$path is still mounted"
}

# Whether files may be deleted in a folder. One that has become a link since the claim leads to data that nobody
# has checked, and `rm --one-file-system` does not stop at a bind mount from the same disk.
is_safe() {
  [ "$(readlink -m "$1")" = "$1" ] || return 1
  blocking_mounts | while read -r target; do
    decode_target "$target"
    case $path in "$1" | "$1"/*) exit 1 ;; esac
  done
}

empty_dirs() {
  while IFS= read -r dir; do
    if [ -d "$dir" ] && is_safe "$dir"; then
      find "$dir" -mindepth 1 -maxdepth 1 ! -name lost+found ! -name .kubelet-keep \
        -exec rm -rf --one-file-system {} +
    fi
  done <"$BASELINE/dirs"
}

# kubeadm speaks to any container runtime. It also empties the same folders with less care, so it runs only once
# they are proven empty. Stopped containers that it leaves do no harm: the next kubelet collects them.
remove_containers() {
  for dir in $KUBERNETES_DIRS; do
    grep -qxF "$(readlink -m "$dir")" "$BASELINE/dirs" || return 0
  done
  timeout 60 kubeadm reset phase cleanup-node >/dev/null 2>&1 || true
}

# An adopted host's unit that does not read kubeadm's files would keep the host from joining any cluster again.
set_kubelet_unit_aside() {
  file=$(cat "$BASELINE/kubelet.unit" 2>/dev/null) && [ -f "$file" ] || return 0
  systemctl --quiet disable kubelet.service
  mv "$file" "$file.before-rudderpost"
  systemctl daemon-reload
}

# The package stays installed, and Debian's keepalived does not start without its keepalived.config-opts.
list_keepalived_package_files() {
  { dpkg-query --listfiles keepalived || rpm --query --list keepalived; } 2>/dev/null |
    sed -n '\|/keepalived\.conf$|d; s|^/etc/keepalived/|./|p'
}

# restore_folder NAME [SPARED]: makes a folder of settings what it was at the claim. SPARED has a ./PATH on each line.
restore_folder() {
  [ -s "$BASELINE/$1.path" ] || return 0
  dir=$(cat "$BASELINE/$1.path")
  is_safe "$dir" || return 0
  # shellcheck disable=SC2016
  [ ! -d "$dir" ] || (cd "$dir" && SPARED=${2-} find . -mindepth 1 -depth -exec sh -c '
    for entry; do
      [ -e "$0/$entry" ] || [ -L "$0/$entry" ] || printf "%s\n" "$SPARED" | grep -qxF -e "$entry" ||
        rm -rf --one-file-system "$entry"
    done' "$BASELINE/$1" {} +)
  [ ! -d "$BASELINE/$1" ] || cp -a --remove-destination --no-target-directory "$BASELINE/$1" "$dir"
}

# kubeadm tells users to copy the administrator's key to their home. One on another disk may serve other hosts.
remove_kubeconfig_copies() {
  [ -f /etc/kubernetes/admin.conf ] || return 0
  for file in /root/.kube/config /home/*/.kube/config; do
    if [ -f "$file" ] && [ "$(readlink -m "$file")" = "$file" ] && [ "$(findmnt -no TARGET -T "$file")" = / ] &&
      [ "$(sha256sum <"$file")" = "$(sha256sum </etc/kubernetes/admin.conf)" ]; then
      rm "$file"
    fi
  done
}

verify() {
  found=$(find_kubernetes)
  [ -z "$found" ] || refuse "$found"
  while IFS= read -r dir; do
    if [ ! -d "$dir" ] || ! is_safe "$dir"; then continue; fi
    found=$(first_file "$dir")
    [ -z "$found" ] || refuse "$found exists"
  done <"$BASELINE/dirs"
  found=$(find_cluster_network 2>/dev/null)
  [ -z "$found" ] || refuse "$found cannot be removed"
}

# What the commands print may hold secrets, so it stays on the host.
keep_log() {
  mkdir -p "$CLEANING"
  exec 2>"$CLEANING/log"
  say has-log
  trap 'report_exit $?' EXIT
}

report_exit() { [ "$1" = 0 ] || say refused "a command has failed with exit code $1"; }

main() {
  lock
  mkdir -p "$RUNTIME/released"
  : >"$RUNTIME/released/$2"
  if ! marked_by "$2"; then return; fi
  keep_log
  # shellcheck disable=SC2034
  EXPECTED=$4
  if [ ! -s "$BASELINE/dirs" ] || [ ! -s "$BASELINE/mounts" ]; then
    refuse "$BASELINE is missing, so it is not known what is safe to remove"
  fi

  if [ -e "$BASELINE/etcd-service" ] && runs_etcd_service; then
    refuse "the host runs a member of an external etcd. Remove the member, disable its unit, and empty /var/lib/etcd"
  fi

  stop_services
  signal_pods TERM || signal_pods KILL || refuse "a Pod's process cannot be killed: PID $(pod_processes | head -n 1)"
  remove_virtual_ips "$1" 2>/dev/null
  remove_routes 2>/dev/null || true
  find_leftovers "$2"
  clear_data_disks
  # A busy mount holds up only its own folder, so that keys and etcd's data do not wait for it.
  unmount
  remove_kubeconfig_copies
  if keepalived_is_ours; then restore_folder keepalived "$(list_keepalived_package_files)"; fi
  empty_dirs
  refuse_if_mounted
  found=$(find_kubernetes)
  [ -z "$found" ] || refuse "$found"

  remove_containers
  set_kubelet_unit_aside
  close_ports
  undo_installation
  check_leftovers
  undo_cloud_config
  remove_cluster_network 2>/dev/null || true
  # The CNI's plugins write to its folders as the containers go.
  unmount
  refuse_if_mounted
  restore_folder cni
  empty_dirs
  verify
  record_leftovers "$2" "$3"

  # The log may hold tokens, and after a power cut no file may come back on a host that has lost its marker.
  rm -rf --one-file-system "$STATE/files" "$RUN/log" "$CLEANING"
  guarded_dirs | while IFS= read -r dir; do [ ! -d "$dir" ] || sync --data "$dir" 2>/dev/null || true; done
  rm "$STATE/claim"
  sync --data "$STATE"
  find -H "$STATE" -mindepth 1 -maxdepth 1 ! -name lost+found ! -path "$LEFTOVERS" \
    -exec rm -rf --one-file-system {} +
  rmdir "$STATE" 2>/dev/null || true
}
