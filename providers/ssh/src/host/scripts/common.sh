# shellcheck shell=sh
# What every operation on a host shares. An operation defines `main`, and answers in lines of "@key value".
# All scripts sync files with --data: without it, the sync of uutils syncs every file system.
set -eu
umask 077
export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin
cd /

STATE=/var/lib/rudderpost
# shellcheck disable=SC2034
BASELINE=$STATE/baseline
RUNTIME=/run/rudderpost
RUN=$STATE/runs/bootstrap
# Holds the log of the last cleaning, which must work on a full disk too.
# shellcheck disable=SC2034
CLEANING=$RUNTIME/cleaning
UNIT=rudderpost-bootstrap.service
OPERATION_UNIT=rudderpost-operation.service
# Cleaning empties these, so a host is claimed only while they hold no file.
KUBERNETES_DIRS="/etc/kubernetes /var/lib/kubelet /var/lib/etcd"

say() { printf '@%s %s\n' "$1" "$(printf %s "${2-}" | tr '\n' ' ')"; }

# say_lines KEY: each line of standard input, as a value of KEY.
say_lines() { awk -v key="$1" '{ print "@" key " " $0 }'; }

say_bytes() { base64 | say_lines "$1"; }

# A missing exit status looks like success to the SSH library, so an answer counts only with this last line.
finish() {
  echo '@finished '
  exit 0
}

fail() { refuse "$1"; }

refuse() {
  say refused "$1"
  finish
}

lock() {
  mkdir -p "$RUNTIME"
  exec 9>>"$RUNTIME/lock"
  flock -w 20 9 || refuse "another operation holds $RUNTIME/lock"
}

has_marker() { [ -e "$STATE/claim" ]; }

# marked_by CLAIM: a marker in a format that this version does not know is never ours.
marked_by() { grep -qsx 'format 1' "$STATE/claim" && grep -qsxF "id $1" "$STATE/claim"; }

# choose_run NAME: what follows is about that operation's run, and not the bootstrap.
choose_run() { RUN=$STATE/runs/$1 UNIT=$OPERATION_UNIT; }

# may_operate CLAIM: without a claim, only on a host that is nobody's.
may_operate() {
  if [ -n "$1" ]; then marked_by "$1" && ! was_released "$1"; else ! has_marker && [ -z "$(find_kubernetes)" ]; fi
}

was_released() { [ -e "$RUNTIME/released/$1" ]; }

# Prints "running" or "stopped", and fails if systemd does not answer.
unit_state() {
  pid=$(systemctl show --property=MainPID --value "$UNIT") || return 1
  if [ "$pid" = 0 ]; then echo stopped; else echo running; fi
}

# The order matters: a journal that was there before the unit was seen stopped will never grow again.
say_run() {
  [ -e "$RUN/journal" ] || return 0
  unit_is=$(unit_state)
  say unit "$unit_is"
  { head -n 2 "$RUN/journal" && tail -n 4 "$RUN/journal"; } | say_lines journal
}

# On a host that is itself inside a Pod, every process would match.
pod_processes() {
  grep -qs ':/kubepods[./]' /proc/self/cgroup || grep -ls ':/kubepods[./]' /proc/[0-9]*/cgroup | cut -d/ -f3
}

# Prints a file below a folder, or nothing. A folder that cannot be searched counts as one.
first_file() {
  [ -d "$1" ] || return 0
  timeout 10 find -H "$1" -name lost+found -prune -o ! -type d ! -name .kubelet-keep -print -quit || echo "$1"
}

# Prints the first sign of Kubernetes on the host, or nothing.
find_kubernetes() {
  for dir in $KUBERNETES_DIRS; do
    file=$(first_file "$dir")
    [ -z "$file" ] || { printf '%s exists\n' "$file" && return; }
  done
  for dir in /var/lib/rancher/k3s/agent /var/lib/rancher/rke2/agent /var/lib/k0s/kubelet /var/snap/microk8s/current; do
    [ ! -e "$dir" ] || { echo "$dir exists" && return; }
  done
  [ -z "$(pod_processes)" ] || echo "Pods are running"
}

# Prints "target root source" for each mount, the newest first, with the kernel's octal escapes.
list_mounts() {
  awk '{ for (i = 7; $i != "-"; i++); print $5, $4, $(i + 2) }' /proc/self/mountinfo | tac
}

# uuid_of_device SOURCE: fails for anything but a device with a file system.
uuid_of_device() { [ -b "$1" ] && timeout 5 blkid --probe -s UUID -o value "$1" 2>/dev/null | grep .; }

# identify_mount "ROOT SOURCE": the same with the file system's UUID, since a device's name can change at a boot.
identify_mount() {
  if uuid=$(uuid_of_device "${1#* }"); then
    printf '%s UUID=%s\n' "${1%% *}" "$uuid"
  else
    printf '%s\n' "$1"
  fi
}
