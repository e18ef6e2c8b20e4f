# shellcheck shell=sh
# disk_setup and fs_setup. Whatever is in doubt counts as data.

# Disks that disk_setup found in another use, and left as they were.
foreign=

# find_device PATH: sets $device. As in cloud-init, PATH.N is partition N of PATH.
find_device() {
  for tool in blkid blockdev findmnt lsblk wipefs; do need "$tool" util-linux; done
  settle
  device=$(readlink -m "$1")
  if [ ! -e "$1" ] && [ -b "${1%.*}" ]; then device=$(partition "$(readlink -f "${1%.*}")" "${1##*.}"); fi
  [ -b "$device" ] || fail "$1 is not a block device of this host; lsblk lists them"
}

disk_of() {
  if [ -e "/sys/class/block/${1##*/}/partition" ]; then
    echo "/dev/$(basename "$(readlink -f "/sys/class/block/${1##*/}/..")")"
  else
    echo "$1"
  fi
}

# probe DEVICE: sets $found to the kinds of signature on it. The tools report an unreadable device as an empty one, so
# both its ends are read first.
probe() {
  if ! { size=$(blockdev --getsize64 "$1") && [ "$size" -gt 0 ] &&
    dd if="$1" of=/dev/null bs=1M count=1 status=none &&
    dd if="$1" of=/dev/null bs=1M skip=$(((size - 1) / 1048576)) status=none &&
    found=$(wipefs --noheadings --output TYPE "$1"); }; then
    fail "$1 cannot be examined, so it is not known to be empty"
  fi
  found=$(printf %s "$found" | sort -u | paste -sd, -)
  [ -n "$found" ] || [ -z "$(partitions "$1")" ] || found=partitions
}

tag() { blkid --probe --output value --match-tag "$1" "$2" || true; }

# By device number, and by path too, because btrfs reports a number of its own.
is_system_disk() {
  tree=$(lsblk --noheadings --raw --output MAJ:MIN,MOUNTPOINT "$(disk_of "$1")") || return 0
  for folder in / /boot /boot/efi /efi /usr /var; do
    number=$(findmnt --noheadings --raw --output MAJ:MIN --mountpoint "$folder" | tail -n 1)
    if printf '%s\n' "$tree" | awk -v n="$number" -v f="$folder" '$1 == n || $2 == f { hit = 1 } END { exit !hit }'; then
      return 0
    fi
  done
  return 1
}

# wipefs opens the device exclusively. The kernel refuses that while it or a partition is mounted in any namespace, is
# swap, or belongs to RAID, LVM or LUKS.
require_idle() {
  wipefs --no-act --all --quiet "$1" || fail "$1 is in use, and is never overwritten. Unmount it, or name another device"
  settle
}

# make_blank DEVICE overwrite|keep: returns only once nothing is on it.
make_blank() {
  probe "$1"
  [ -z "$found" ] || [ "$2" = overwrite ] ||
    fail "$1 holds $found, and is left as it is. Name another device, or set overwrite to erase the device"
  [ -z "$found" ] || ! is_system_disk "$1" || fail "$1 is on the system's disk, which is never overwritten"
  require_idle "$1"
  [ -n "$found" ] || return 0
  echo "overwriting $found on $1"
  for part in $(partitions "$1" | cut -d' ' -f2) "$1"; do wipefs --all --quiet "$part"; done
  settle
}

# has_layout DISK SHARE:TYPE...: as in cloud-init, sizes do not count, and "whole:" is met by any partitions.
has_layout() {
  types=$(sfdisk --dump "$1" 2>/dev/null | sed -n 's/.* : start=.* type=\([^,]*\).*/\1/p')
  shift
  [ -n "$types" ] || return 1
  [ "$1" != whole: ] || return 0
  for type in $types; do
    case ${1-} in *: | *:"$type") shift ;; *) return 1 ;; esac
  done
  [ $# = 0 ]
}

# partition_disk PATH dos|gpt overwrite|keep SHARE:TYPE...
partition_disk() {
  need sfdisk "fdisk or util-linux"
  find_device "$1"
  table=$2 consent=$3
  shift 3
  [ "$(disk_of "$device")" = "$device" ] || fail "$device is a partition; disk_setup takes a whole disk"
  # The kernel gives these no partitions of their own, which would show only after the table was written.
  [ ! -d "/sys/class/block/${device##*/}/dm" ] ||
    fail "$device is a multipath, LVM or encrypted device, which disk_setup cannot partition. Give it to fs_setup whole"
  probe "$device"
  if has_layout "$device" "$@"; then
    echo "$device has these partitions already"
    return
  fi
  if [ -n "$found" ] && [ "$consent" = keep ]; then
    echo "$device holds $found in another layout, and is left as it is because overwrite is not set"
    foreign="$foreign $device "
    return
  fi
  make_blank "$device" "$consent"

  sectors=$(($(blockdev --getsize64 "$device") / $(blockdev --getss "$device")))
  script="label: $table"
  while [ $# != 0 ]; do
    # The last partition takes what is left.
    if [ $# = 1 ]; then size=; else size=$((sectors * ${1%:*} / 100)); fi
    type=${1#*:}
    script="$script
,$size,${type:-L}"
    shift
  done
  # A filesystem may outlive its entry in a table, and is then for fs_setup to judge.
  if [ "$consent" = overwrite ]; then wipe=always; else wipe=never; fi
  printf '%s\n' "$script" | sfdisk --quiet --wipe-partitions "$wipe" "$device"
  settle
  [ -n "$(partitions "$device")" ] || fail "the kernel does not see the new partitions of $device"
}

# holds DEVICE TYPE [LABEL]
holds() { [ "$(tag TYPE "$1")" = "$2" ] && { [ $# = 2 ] || [ "$(tag LABEL "$1")" = "$3" ]; }; }

# These have no signature, and are in use all the same: extended, PReP boot, BIOS boot and Microsoft reserved.
is_reserved() {
  case $(tag PART_ENTRY_TYPE "$1") in 0x5 | 0xf | 0x85 | 0x41 | 9e1a2d38-* | 21686148-* | e3c9e316-*) return 0 ;; esac
  return 1
}

# choose auto|any: moves $device to where the filesystem is, and sets $present, or to where it can be made.
choose() {
  candidates=$(partitions "$device" | cut -d' ' -f2)
  blank='' replaceable='' alike=''
  for candidate in ${candidates:-$device}; do
    probe "$candidate"
    if holds "$candidate" "$kind" "$label"; then
      device=$candidate present=yes
      return
    elif [ -z "$found" ]; then
      is_reserved "$candidate" || blank=${blank:-$candidate}
    elif [ -n "$replace" ] && [ "$consent" = overwrite ] && holds "$candidate" "$replace"; then
      replaceable=${replaceable:-$candidate}
    elif [ "$1" = any ] && holds "$candidate" "$kind"; then
      alike=${alike:-$candidate}
    fi
  done
  if [ -z "$replaceable" ] && [ -n "$alike" ]; then
    device=$alike present=yes
  elif [ -n "$candidates" ]; then
    [ -n "$replaceable$blank" ] ||
      fail "every partition of $device holds something else. To erase one, set overwrite together with partition or replace_fs"
    ! is_system_disk "$device" || fail "$device is the system's disk; give the number of an empty partition"
    device=${replaceable:-$blank}
  fi
}

# make_filesystem PATH auto|any|none|NUMBER TYPE LABEL overwrite|keep TYPE_TO_REPLACE PROGRAM [ARGUMENT...]
make_filesystem() {
  find_device "$1"
  where=$2 kind=$3 label=$4 consent=$5 replace=$6 present=
  shift 6
  case $where in
    auto | any) choose "$where" ;;
    *)
      if [ "$where" != none ]; then
        [ -n "$(partition "$device" "$where")" ] || fail "$device has no partition $where; make it with disk_setup"
        device=$(partition "$device" "$where")
      fi
      if [ "$consent" = keep ] && holds "$device" "$kind" "$label"; then present=yes; fi
      ;;
  esac
  if [ -n "$present" ]; then
    echo "$device holds $kind already, and keeps its data"
    return
  fi

  need "$1" "the tools for $kind"
  probe "$device"
  if [ -z "$found" ]; then
    ! is_reserved "$device" || fail "$device is a boot or extended partition, which is never overwritten"
    case $consent$foreign in keep*" $(disk_of "$device") "*)
      fail "$device is on a disk that disk_setup found in another use. Name another device, or set overwrite"
      ;;
    esac
  fi
  make_blank "$device" "$consent"
  "$@" "$device"
  settle
}
