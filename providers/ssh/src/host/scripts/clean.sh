# shellcheck shell=sh
# main SSH_CONNECTION CLAIM: undoes the claim's work, proves the host clean, and removes the marker last.
# docs/hosts.md lists all that it removes.

stop_services() {
  systemctl stop "$UNIT" 2>/dev/null || true
  unit_is=$(unit_state)
  [ "$unit_is" = stopped ] || refuse "$UNIT does not stop"
  rm -f "$RUNTIME/bootstrap.sh"
  systemctl stop kubelet.service 2>/dev/null || true
  ! systemctl --quiet is-active kubelet.service || refuse "kubelet.service does not stop"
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

# Prints the targets that stand in the way: every mount below a folder to empty, and one on the folder itself unless
# it was there, empty, when the host was claimed.
blocking_mounts() {
  list_mounts | while read -r target rest; do
    decode_target "$target"
    while IFS= read -r dir; do
      case $path in
        "$dir"/*) printf '%s\n' "$target" ;;
        "$dir") grep -qxF "$target $rest" "$STATE/baseline/mounts" || printf '%s\n' "$target" ;;
      esac
    done <"$STATE/baseline/dirs"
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
  left=$(blocking_mounts)
  [ -n "$left" ] || return 0
  decode_target "$(printf '%s\n' "$left" | head -n 1)"
  refuse "$path is still mounted"
}

# A folder that has become a link since the claim leads to data that nobody has checked.
empty_dirs() {
  while IFS= read -r dir; do
    if [ -d "$dir" ] && [ "$(readlink -m "$dir")" = "$dir" ]; then
      find "$dir" -mindepth 1 -maxdepth 1 ! -name lost+found ! -name .kubelet-keep \
        -exec rm -rf --one-file-system {} +
    fi
  done <"$STATE/baseline/dirs"
}

# kubeadm speaks to any container runtime. It also empties the same folders with less care, so it runs only once
# they are proven empty. Stopped containers that it leaves do no harm: the next kubelet collects them.
remove_containers() {
  for dir in $KUBERNETES_DIRS; do
    grep -qxF "$(readlink -m "$dir")" "$STATE/baseline/dirs" || return 0
  done
  timeout 60 kubeadm reset phase cleanup-node >/dev/null 2>&1 || true
}

restore_cni_config() {
  [ -d /etc/cni/net.d ] || return 0
  for file in /etc/cni/net.d/*; do
    [ -d "$file" ] || [ -e "$STATE/baseline/cni/${file##*/}" ] || [ -L "$STATE/baseline/cni/${file##*/}" ] ||
      rm -f "$file"
  done
  for file in "$STATE"/baseline/cni/*; do
    [ ! -e "$file" ] || [ -e "/etc/cni/net.d/${file##*/}" ] || cp -a "$file" /etc/cni/net.d/
  done
}

# Removes the KUBE- chains and the jumps to them, and leaves every other rule as it is.
remove_proxy_rules() {
  # First, because one of the chains guards the loopback addresses that this setting opens.
  cat "$STATE/baseline/route_localnet" >/proc/sys/net/ipv4/conf/all/route_localnet || return 0
  for tables in iptables ip6tables; do
    "$tables-save" | awk '
      /^\*/ { print; count = 0 }
      /^:KUBE-/ { print; chains[count++] = substr($1, 2) }
      /^-A / && $2 !~ /^KUBE-/ && / -[jg] KUBE-[^ ]* *$/ { sub(/^-A/, "-D"); print }
      /^COMMIT/ { for (i = 0; i < count; i++) print "-X " chains[i]; print }' | "$tables-restore" --noflush || true
  done
  for family in ip ip6; do nft delete table "$family" kube-proxy || true; done
}

main() {
  lock
  mkdir -p "$RUNTIME/released"
  : >"$RUNTIME/released/$2"
  if ! marked_by "$2"; then return; fi
  if [ ! -s "$STATE/baseline/dirs" ] || [ ! -s "$STATE/baseline/mounts" ]; then
    refuse "$STATE/baseline is missing, so it is not known what is safe to remove"
  fi

  stop_services
  signal_pods TERM || signal_pods KILL || refuse "a Pod's process does not end: $(pod_processes | head -n 1)"
  unmount
  empty_dirs
  found=$(find_kubernetes)
  [ -z "$found" ] || refuse "$found"

  remove_containers
  undo_installation
  undo_cloud_config
  restore_cni_config
  remove_proxy_rules 2>/dev/null
  found=$(find_kubernetes)
  [ -z "$found" ] || refuse "$found"

  # After a power cut, no file may come back on a host that has lost its marker.
  for dir in $KUBERNETES_DIRS; do [ ! -d "$dir" ] || sync "$dir"; done
  rm "$STATE/claim"
  sync "$STATE"
  rm -rf --one-file-system "$STATE/runs" "$STATE/baseline"
  rmdir "$STATE" 2>/dev/null || true
}
