# shellcheck shell=sh
# main SSH_CONNECTION CLAIM ACTION ARGUMENT...: takes part in a restore of etcd. ACTION is one of these functions.

MANIFEST=/etc/kubernetes/manifests/etcd.yaml
TRIAL=$STATE/files/trial

# holdings DEFAULT_FOLDER
holdings() {
  folder=
  [ ! -f "$MANIFEST" ] || folder=$(sed -n 's/^ *- --data-dir=//p' "$MANIFEST" | tail -n 1)
  # A manifest that has been edited by hand may be the very reason why etcd is down.
  if [ -z "$folder" ] || [ ! -d "$folder/member" ]; then folder=$1; fi
  say folder "$folder"
  [ -z "$(first_file "$folder/member")" ] || say data
  say kubeadm "$(timeout 10 kubeadm version --output short 2>/dev/null)"
}

# sum_data FOLDER: etcd makes and drops the files *.tmp as it starts, and they hold nothing.
sum_data() {
  cd "$1" || refuse "$1 cannot be entered"
  sums=$(find member -type f ! -name '*.tmp' -exec sha256sum {} + 2>&1) ||
    refuse "$1 cannot be read: $(printf '%s\n' "$sums" | grep -v '^[0-9a-f]\{64\} ' | head -n 1)"
  printf '%s\n' "$sums" | say_lines sum
}

# awaits PATH
awaits() { [ -e "$1" ] || [ ! -e "$1.awaited" ] || say waiting; }

has_file() { [ ! -f "$1" ] || say file; }

# try_out SNAPSHOT SCRIPT ARGUMENT...
try_out() {
  snapshot=$1 script=$2
  shift 2
  # A trial whose command was interrupted runs on to its end.
  exec 8>>"$RUNTIME/trial.lock"
  flock -w 1800 8 || refuse "an earlier trial restore is still running"
  rm -rf --one-file-system "$TRIAL"
  mkdir "$TRIAL"
  if sh -c "$script" sh trial "$snapshot" "$TRIAL" "$@" >"$TRIAL.log" 2>&1 8>&-; then outcome=passed; else outcome=failed; fi
  rm -rf --one-file-system "$TRIAL"
  say "$outcome"
  tail -n 8 "$TRIAL.log" | cut -c 1-400 | say_lines output
}

discard() { rm -f "$1"; }

# hand_over FROM TO
hand_over() { mv "$1" "$2"; }

main() {
  may_operate "$2" || refuse "the host does not carry this claim's marker"
  mkdir -p "$RUNTIME"
  shift 2
  "$@"
}
