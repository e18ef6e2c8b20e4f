# shellcheck shell=sh
# Stops an update that would undo a hand edit of a static Pod manifest. It is read after update.sh, and runs before
# anything is installed or written, while the server still has the kubeadm that wrote its manifests.
#
# kubeadm writes each manifest twice more: from $WORK/before.yaml, which the server runs, and from $WORK/after.yaml.
# What the real manifest has in common with neither is an edit that would be lost.

# The ID of the last update that has passed, and then the manifests that it has compared. One that a reboot cuts short
# meets its own changes when it begins again, and so does one that follows a failure.
COMPARED=/etc/kubernetes/tmp/manifests-compared

# begin_comparison ID RUNNING_VERSION STATUS_IF_UNCHANGED STATUS_IF_EDITED fresh|resumed [ADOPTED_SUM]...
begin_comparison() {
  ID=$1 UNDONE=$3 EDITED=$4 ADOPTED=" $* " has_passed='' flags_only=''
  (umask 077 && mkdir -p "$WORK")
  if [ "$(head -n 1 "$COMPARED" 2>/dev/null)" = "$ID" ]; then has_passed=yes && return; fi
  : >"$WORK/compared"
  if [ "$5" = resumed ] && [ -e "$COMPARED" ]; then tail -n +2 "$COMPARED" >"$WORK/compared"; fi
  trap 'stop_comparison $?' EXIT
  # Another minor version of kubeadm, which its user has installed already, lays a manifest out differently.
  [ "$(kubeadm version --output short | cut -d. -f1,2)" = "$(echo "$2" | cut -d. -f1,2)" ] || flags_only=yes
}

stop_comparison() {
  trap - EXIT
  rm -rf "$WORK"
  echo "Nothing has been changed on the server."
  if [ "$1" = "$EDITED" ]; then exit "$1"; else exit "$UNDONE"; fi
}

# refuse_lost_lines MANIFEST BEFORE AFTER [flags-only]: a member that has joined names the others in its arguments, which
# matters only at its first start.
refuse_lost_lines() {
  lost=$(awk -v label="$LABEL:" -v flags_only="${4-}" '
    { sub(/^[ \t]+/, ""); sub(/[ \t]+$/, "") }
    /^#/ || $0 == "" || /^- --initial-cluster(-state)?=/ || index($0, label) == 1 { next }
    flags_only && (!/^- --/ || /^- --experimental-/) { next }
    { count[FILENAME, $0]++; lines[$0] }
    END {
      for (line in lines) {
        real = count[ARGV[1], line] + 0; before = count[ARGV[2], line] + 0; after = count[ARGV[3], line] + 0
        if (real > before && real > after) print "  it would lose:     " line
        if (real < before && real < after && !flags_only) print "  it would get back: " line
      }
    }' "$1" "$2" "$3")
  [ -n "$lost" ] || return 0
  printf '%s has been edited on this server, and the update would undo that:\n%s\n' "$1" "$lost"
  exit "$EDITED"
}

# is_due MANIFEST: whether it has still to be compared.
is_due() { [ -z "$has_passed" ] && ! grep -qxF -- "$1" "$WORK/compared" && printf '%s\n' "$1" >>"$WORK/compared"; }

compare_manifest() {
  is_due "$1" || return 0
  # The spec was made from this very file, which its author has laid out in a way of their own.
  case $ADOPTED in *" $(grep -vF "$LABEL:" "$MANIFESTS/$1.yaml" | sha256sum | cut -d' ' -f1) "*) return 0 ;; esac
  for side in before after; do generate_manifest "$1" "$WORK/$side.yaml" "$WORK/$side"; done
  refuse_lost_lines "$MANIFESTS/$1.yaml" "$WORK/before/$1.yaml" "$WORK/after/$1.yaml" "$flags_only"
}

# check_manifest_from_files PATH: for one that the spec has among its files.
check_manifest_from_files() {
  if [ -e "$1" ] && is_due "$1"; then refuse_lost_lines "$1" "$WORK/before.txt" "$WORK/after.txt"; fi
}

# A step is named after its first word, and that name is all that the Machine's conditions show.
check_etcd_manifest() { compare_manifest etcd; }
check_kube_apiserver_manifest() { compare_manifest kube-apiserver; }
check_kube_controller_manager_manifest() { compare_manifest kube-controller-manager; }
check_kube_scheduler_manifest() { compare_manifest kube-scheduler; }

end_comparison() {
  if [ -z "$has_passed" ]; then
    (umask 077 && mkdir -p "${COMPARED%/*}")
    echo "$ID" | cat - "$WORK/compared" >"$COMPARED"
    sync --data "$COMPARED"
  fi
  trap - EXIT
}
