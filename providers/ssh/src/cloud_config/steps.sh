# shellcheck shell=sh
# What the sections for disks, mounts, users and NTP share. Each has a shell of its own, which no command of the user's
# enters, and calls runner.sh's functions.
set -eu
export LC_ALL=C
# shellcheck disable=SC2154
undo=$_rp_run/undo

# step NAME COMMAND...
step() {
  _rp_begin "$1"
  shift
  "$@"
  _rp_record "exit 0"
}

fail() {
  printf '%s\n' "$1" >&2
  exit 1
}

# need PROGRAM WHAT_HAS_IT
need() { command -v "$1" >/dev/null || fail "$1 is not installed. Install $2 on the host, or from bootcmd"; }

# remember NAME [LINE...]: adds to the record that undo.sh reads. It comes before the change, so that a run which is
# cut short leaves nothing unrecorded.
remember() (
  umask 077
  file=$undo/$1
  shift
  mkdir -p "${file%/*}"
  [ -s "$undo/format" ] || echo 'format 1' >"$undo/format"
  { [ $# = 0 ] || printf '%s\n' "$@"; } >>"$file"
  sync --data "$undo/format" "$file" "${file%/*}" "${file%/*}/.." "$undo" "$undo/.."
)

# append_lines FILE LINE...
append_lines() {
  [ ! -s "$1" ] || [ -z "$(tail -c 1 "$1")" ] || echo >>"$1"
  (shift && printf '%s\n' "$@") >>"$1"
}

home_of() { getent passwd "$1" | cut -d: -f6; }

settle() { ! command -v udevadm >/dev/null || udevadm settle || true; }

# partitions DEVICE: prints "NUMBER DEVICE" for each, in order.
partitions() {
  for file in "/sys/class/block/${1##*/}"/*/partition; do
    [ ! -e "$file" ] || echo "$(cat "$file") /dev/$(basename "${file%/*}")"
  done | sort -n
}

# partition DEVICE NUMBER: prints nothing if there is none.
partition() { partitions "$1" | awk -v number="$2" '$1 == number { print $2 }'; }
