# shellcheck shell=sh
# The part of cleaning that takes back what a cloud-config set up, by the record that steps.sh keeps in $RUN/undo.
# Each part of the record is removed once it is undone, so cleaning can be repeated.

cloud_has_record() {
  [ -s "$RUN/undo/format" ] || return 1
  [ "$(cat "$RUN/undo/format")" = 'format 1' ] || refuse "$RUN/undo is in a format that this version cannot read"
}

# cloud_remove_lines FILE LIST [UID:GID]: removes the last occurrence of each line of LIST, and replaces FILE at once.
cloud_remove_lines() {
  [ -f "$1" ] && [ -s "$2" ] || return 0
  cloud_as="chroot --userspec=${3:-+0:+0} /"
  # sudo skips a file whose name has a dot.
  $cloud_as cp -p --remove-destination "$1" "$1.rudderpost" || refuse "$1 cannot be changed"
  cloud_text=$($cloud_as cat "$1" && echo .) || refuse "$1 cannot be read"
  printf %s "${cloud_text%.}" | awk '
    NR == FNR { unwanted[$0]++; next }
    { line[++count] = $0 }
    END {
      for (i = count; i > 0; i--) if (unwanted[line[i]]-- > 0) gone[i] = 1
      for (i = 1; i <= count; i++) if (!(i in gone)) print line[i]
    }' "$2" - | $cloud_as dd of="$1.rudderpost" conv=fsync status=none || refuse "$1 cannot be changed"
  $cloud_as mv -fT "$1.rudderpost" "$1"
  sync --data "${1%/*}"
}

# Makes sure that the disk of $cloud_entry, and no other, is on $cloud_target.
cloud_find_disk() {
  mountpoint -q "$cloud_target" || timeout 30 mount --target "$cloud_target" 2>/dev/null || true
  cloud_source=$(findmnt --noheadings --nofsroot --output SOURCE --mountpoint "$cloud_target" | tail -n 1)
  cloud_uuid=$(blkid --probe --output value --match-tag UUID "$cloud_source" 2>/dev/null || true)
  if [ -z "$cloud_source" ] || [ "$cloud_uuid" != "$(cat "$cloud_entry/uuid")" ]; then
    refuse "the disk with the cluster's data is not on $cloud_target. Mount the disk, or if the disk is gone, remove $cloud_entry/uuid"
  fi
}

# cloud_clear_etcd DATA_DIR: etcd keeps everything in DATA_DIR/member.
cloud_clear_etcd() {
  cloud_find_disk
  cloud_member=$1/member
  [ -d "$cloud_member" ] && [ "$(readlink -m "$cloud_member")" = "$cloud_member" ] || return 0
  # On a mount further down, it is for that mount's record to judge.
  cloud_path=$1
  while [ "$cloud_path" != "$cloud_target" ]; do
    if mountpoint -q "$cloud_path"; then return; fi
    cloud_path=${cloud_path%/*}
  done
  case ${1#"$cloud_target"} in /*/*/*/*) cloud_known= ;; *) cloud_known=$cloud_entry/members ;; esac
  [ -e "$cloud_known" ] || refuse "it is not known whether $cloud_member is older than the claim. Remove it or move it"
  if grep -qxF -- "$cloud_member" "$cloud_known"; then return; fi
  cloud_path=$(find "$cloud_member" -type d -exec mountpoint -q {} \; -print -quit)
  [ -z "$cloud_path" ] || refuse "$cloud_path is still mounted"
  rm -rf --one-file-system "$cloud_member"
  sync --data "$1"
}

# For a disk on a folder that cleaning empties. Mounted anew, it has no Pod's volume below it.
cloud_clear_folder() {
  cloud_find_disk
  timeout 30 umount --recursive "$cloud_target" || refuse "$cloud_target is still mounted"
  ! mountpoint -q "$cloud_target" || refuse "$cloud_target is still mounted"
  cloud_find_disk
  for cloud_path in "$cloud_target"/* "$cloud_target"/.[!.]* "$cloud_target"/..?*; do
    [ -e "$cloud_entry/entries/${cloud_path##*/}" ] || rm -rf --one-file-system "$cloud_path"
  done
  sync --data "$cloud_target"
}

# Removes the cluster's data from the disks that `mounts` named, while they are mounted and etcd's manifest is there.
clear_data_disks() {
  cloud_has_record || return 0
  cloud_etcd=$(sed -n 's/^ *- --data-dir=//p' /etc/kubernetes/manifests/etcd.yaml 2>/dev/null | tail -n 1)
  [ -z "$cloud_etcd" ] || cloud_etcd=$(readlink -m "$cloud_etcd")
  for cloud_entry in "$RUN"/undo/mounts/*; do
    [ -e "$cloud_entry/uuid" ] || continue
    cloud_target=$(cat "$cloud_entry/target")
    case $cloud_etcd/ in "$cloud_target"/*) cloud_clear_etcd "$cloud_etcd" ;; esac
    [ ! -d "$cloud_entry/entries" ] || cloud_clear_folder
  done
}

cloud_unmount() {
  mountpoint -q "$1" || return 0
  cloud_paused='' cloud_images=/var/lib/containerd/
  case $cloud_images in "$1"/*) ! systemctl --quiet is-active containerd.service || cloud_paused=yes ;; esac
  [ -z "$cloud_paused" ] || systemctl stop containerd.service
  # An automount lies under the mount that it made.
  for _ in 1 2; do ! mountpoint -q "$1" || timeout 15 umount "$1" 2>/dev/null || true; done
  [ -z "$cloud_paused" ] || bring_up start containerd.service || true
  ! mountpoint -q "$1" || refuse "$1 is still mounted"
}

cloud_undo_mounts() {
  [ -d "$RUN/undo/mounts" ] || return 0
  # All the lines go first, so that a reboot frees a mount that is busy.
  for cloud_entry in "$RUN"/undo/mounts/*; do
    # Only now, with Kubernetes gone, can no reboot write the cluster's data to the disk again.
    rm -f "$cloud_entry/uuid"
    cloud_remove_lines "$(readlink -m /etc/fstab)" "$cloud_entry/line"
    rm -f "$cloud_entry/line"
  done
  systemctl daemon-reload
  for cloud_entry in $(printf '%s\n' "$RUN"/undo/mounts/* | sort -r); do
    [ ! -e "$cloud_entry/mounted" ] || cloud_unmount "$(cat "$cloud_entry/target")"
    if [ -s "$cloud_entry/swap" ]; then
      cloud_swap=$(cat "$cloud_entry/swap")
      if cut -d' ' -f1 /proc/swaps | sed 's/\\040/ /g' | grep -qxF -- "$cloud_swap"; then
        timeout 60 swapoff "$cloud_swap" || refuse "$cloud_swap is still in use as swap"
      fi
    fi
    rm -r "$cloud_entry"
  done
  rmdir "$RUN/undo/mounts"
}

cloud_undo_keys() {
  [ -s "$cloud_entry/key-file" ] || return 0
  cloud_keys=$(cat "$cloud_entry/key-file")
  [ -e "$cloud_keys" ] || return 0
  [ "$(readlink -m "$cloud_keys")" = "$(realpath --no-symlinks "$cloud_keys")" ] ||
    refuse "$cloud_keys has become a symbolic link. Remove the link, or the cluster's keys and $cloud_entry/key-file"
  # In a folder that a user can change, root would follow whatever link appears there.
  cloud_owner=$(stat -c +%u:+%g "${cloud_keys%/*}")
  [ "$(stat -c %u "$cloud_keys")" != 0 ] || cloud_owner=+0:+0
  cloud_remove_lines "$cloud_keys" "$cloud_entry/keys" "$cloud_owner"
  if [ -e "$cloud_entry/key-file-created" ] && { [ -e "$cloud_entry/created" ] || [ ! -s "$cloud_keys" ]; }; then
    rm -f "$cloud_keys"
  fi
}

# An account is disabled and not deleted: a later one would get its ID, and with that its files.
cloud_disable_user() {
  [ "$cloud_user" != "${SUDO_USER-}" ] ||
    refuse "user $cloud_user was created by the cluster's bootstrap data, so cleaning must disable it. Set the SSHHost's user to another account"
  usermod --password '!rudderpost-released-1' --expiredate 1970-01-02 --groups '' "$cloud_user"
  loginctl disable-linger "$cloud_user" 2>/dev/null || true
  loginctl terminate-user "$cloud_user" 2>/dev/null || true
  # Keys that its holder has added would work again once the next claim brings the account back.
  chroot --userspec="+$(id -u "$cloud_user"):+$(id -g "$cloud_user")" / \
    find "$(getent passwd "$cloud_user" | cut -d: -f6)/.ssh/" -maxdepth 1 -name 'authorized_keys*' -delete \
    2>/dev/null || true
}

cloud_undo_users() {
  for cloud_entry in "$RUN"/undo/users/*; do
    [ -d "$cloud_entry" ] || continue
    cloud_user=${cloud_entry##*/}
    if [ -e "$cloud_entry/created" ] && id "$cloud_user" >/dev/null 2>&1; then
      cloud_disable_user
    elif [ -e "$cloud_entry/unlocked" ] && id "$cloud_user" >/dev/null 2>&1; then
      usermod --lock "$cloud_user"
    elif [ -e "$cloud_entry/locked" ]; then
      usermod --unlock "$cloud_user" || true
    fi
    cloud_undo_keys
    rm -r "$cloud_entry"
  done
  cloud_sudoers=/etc/sudoers.d/90-cloud-init-users
  cloud_remove_lines "$cloud_sudoers" "$RUN/undo/sudoers/lines"
  [ ! -e "$RUN/undo/sudoers/created" ] || [ -s "$cloud_sudoers" ] || rm -f "$cloud_sudoers"
  rm -rf "$RUN/undo/sudoers"
}

cloud_undo_ntp() {
  cloud_entry=$RUN/undo/ntp
  if [ -s "$cloud_entry/config" ]; then
    cloud_config=$(cat "$cloud_entry/config")
    if [ ! -e "$cloud_entry/before" ]; then
      rm -f "$cloud_config"
    elif [ -e "$cloud_config" ]; then
      cat "$cloud_entry/before" >"$cloud_config"
      sync --data "$cloud_config"
    fi
    [ ! -e "$cloud_entry/dist" ] || rm -f "$cloud_config.dist"
  fi
  if [ -s "$cloud_entry/unit" ]; then
    cloud_unit=$(cat "$cloud_entry/unit")
    if [ -e "$cloud_entry/started" ]; then systemctl stop "$cloud_unit"; else bring_up try-restart "$cloud_unit"; fi || true
  fi
  rm -rf "$cloud_entry"
}

# Access goes first, because a busy mount can hold up the rest for long.
undo_cloud_config() {
  cloud_has_record || return 0
  cloud_undo_users
  cloud_undo_ntp
  cloud_undo_mounts
}
