# shellcheck shell=sh
# mounts. The record of each, in $undo/mounts/NUMBER, says what was on the disk before the cluster was.
# shellcheck disable=SC2154

escape() { printf %s "$1" | sed 's/ /\\040/g'; }

# find_source SOURCE: sets $source. As in cloud-init, a disk stands for its first partition, and DISK.N for partition N.
find_source() {
  settle
  source=$1
  if [ -b "$1" ]; then base=$1 number=1; else base=${1%.*} number=${1##*.}; fi
  [ -b "$base" ] || return 0
  part=$(partition "$(readlink -f "$base")" "$number")
  [ -n "$part" ] || return 0
  source=$part
  # A name under /dev/disk outlasts a reboot, which the kernel's may not.
  if [ "$(readlink -f "$base-part$number")" = "$part" ]; then source=$base-part$number; fi
}

# add_line RECORD TARGET TYPE OPTIONS DUMP PASS
add_line() {
  line=$(printf '%s\t%s\t%s\t%s,comment=cloudconfig\t%s\t%s' "$(escape "$source")" "$(escape "$2")" "$3" "$4" "$5" "$6")
  remember "$1/line" "$line"
  append_lines /etc/fstab "$line"
  sync --data /etc/fstab
  systemctl daemon-reload
}

is_listed() { findmnt --fstab "$@" >/dev/null 2>&1; }

is_mounted() {
  findmnt --source "$source" --mountpoint "$target" >/dev/null ||
    { [ -d "$source" ] && [ "$(stat -Lc %d:%i "$source")" = "$(stat -c %d:%i "$target")" ]; }
}

has_file() { [ -e "$1" ] && [ -n "$(find -H "$1" -xdev ! -type d -print -quit || echo unknown)" ]; }

give_up() {
  umount "$target"
  fail "$source holds files in $1, which would be taken for this cluster's. Remove them, or name another device"
}

# Cleaning empties the folders of this list. A disk that has just covered one may have brought files along.
note_entries() {
  emptied=$_rp_run/../../baseline/dirs
  [ -e "$emptied" ] || return 0
  while IFS= read -r folder; do
    case $folder in "$target"/*) ! has_file "$folder" || give_up "$folder" ;; esac
  done <"$emptied"
  grep -qxF -- "$target" "$emptied" || return 0

  for name in member manifests pki pods; do ! has_file "$target/$name" || give_up "$target/$name"; done
  remember "$1/entries.new/lost+found"
  for path in "$target"/* "$target"/.[!.]* "$target"/..?*; do
    [ -e "$path" ] || [ -L "$path" ] || continue
    case ${path##*/} in member | manifests | pki | pods) ;; *) remember "$1/entries.new/${path##*/}" ;; esac
  done
  mv "$undo/$1/entries.new" "$undo/$1/entries"
}

# Only the first control plane's data names etcd's folder, so every folder that could be it is noted.
note_etcd_data() {
  if members=$(timeout 30 find "$target" -xdev -maxdepth 4 -name member -prune); then
    remember "$1/members" "$members"
  fi
}

# add_mount NUMBER LOGIN required|optional|later SOURCE TARGET TYPE OPTIONS DUMP PASS
add_mount() {
  record=mounts/$1 when=$3 target=$(readlink -m "$5")
  for path in "$_rp_run" /run/rudderpost /etc/ssh /usr/bin "$(home_of "$2")/.ssh"; do
    case $(readlink -m "$path")/ in "${target%/}"/*)
      fail "a mount on $target would hide $path, which Rudderpost needs. Choose another folder"
      ;;
    esac
  done
  find_source "$4"
  shift 4
  listed=
  if is_listed --mountpoint "$target"; then
    is_listed --mountpoint "$target" --source "$source" ||
      fail "/etc/fstab has another device for $target. Remove that line, or choose another folder"
    listed=yes
  fi
  mkdir -p "$target"
  remember "$record/target" "$target"

  if mountpoint -q "$target"; then
    is_mounted || fail "something else is mounted on $target. Unmount it, or choose another folder"
  else
    remember "$record/mounted"
    [ "$when" = later ] || mount_now "$record" "$2" "$3"
  fi
  if mountpoint -q "$target"; then
    remember "$record/uuid" "$(blkid --probe --output value --match-tag UUID \
      "$(findmnt --noheadings --first-only --nofsroot --output SOURCE --mountpoint "$target")" 2>/dev/null || true)"
    note_etcd_data "$record"
  elif [ "$when" = required ]; then
    fail "$source cannot be mounted on $target. Check that it exists and has a filesystem; lsblk -f lists them"
  else
    echo "$source is not mounted now, which its options allow"
  fi
  [ -n "$listed" ] || add_line "$record" "$@"
}

# mount_now RECORD TYPE OPTIONS
mount_now() {
  # Under cloud-init containerd starts after the mounts. One that runs already would go on using the hidden folder.
  paused='' images=/var/lib/containerd/
  case $images in "$target"/*) ! systemctl --quiet is-active containerd.service || paused=yes ;; esac
  [ -z "$paused" ] || systemctl stop containerd.service
  mount --types "$2" --options "$3" --source "$source" --target "$target" || true
  [ -z "$paused" ] || bring_up start containerd.service
  if mountpoint -q "$target"; then note_entries "$1"; fi
}

# add_swap NUMBER required|optional|later SOURCE TARGET TYPE OPTIONS DUMP PASS
add_swap() {
  record=mounts/$1 when=$2
  find_source "$3"
  shift 3
  case $source in /*) file=$(readlink -m "$source") ;; *) file=$(findfs "$source") || file=$source ;; esac
  if [ "$when" != later ] && ! cut -d' ' -f1 /proc/swaps | grep -qxF -- "$(escape "$file")"; then
    remember "$record/swap" "$file"
    swapon --options "$3" "$file" || [ "$when" = optional ] || fail "$source cannot be used as swap"
  fi
  is_listed --source "$source" || add_line "$record" "$@"
}
