# shellcheck shell=sh
# Prints what has changed since /run/stamp, and the disks and mounts, without what differs from host to host.
export LC_ALL=C

find /etc /home /opt /root /srv -path /etc/cloud -prune -o -cnewer /run/stamp ! -name '*-' -print | sort |
  while IFS= read -r path; do
    stat -c '%n: %F %a %U:%G' "$path"
    [ ! -f "$path" ] || case $path in
      # Its first line names the program that wrote it.
      /etc/sudoers.d/*) sed 1d "$path" ;;
      # cloud-init replaces the whole file, and Rudderpost only the sources.
      */chrony.conf) grep -E '^(pool|server|peer|sourcedir) ' "$path" ;;
      # cloud-init writes keys in a random order.
      */authorized_keys) sort "$path" ;;
      /srv/encoded/*) od -An -tx1 "$path" ;;
      */.bash* | */.profile | *.dist) cksum <"$path" ;;
      # The day of the last change would differ across midnight.
      /etc/shadow) cut -d: -f1,2,4- "$path" ;;
      *) cat "$path" ;;
    esac | awk -v path="$path" '{ print path " | " $0 }'
  done

for device in /dev/disk/by-id/lab-*; do
  echo "$device: $(blkid -p -o export -s PTTYPE -s TYPE -s LABEL -s BLOCK_SIZE -s PART_ENTRY_TYPE -s PART_ENTRY_OFFSET \
    "$device" | grep -v ^DEVNAME | xargs) $(($(blockdev --getsize64 "$device") / 1048576)) MiB"
done
findmnt --noheadings --raw --output TARGET,FSTYPE,VFS-OPTIONS,SOURCE | grep ^/srv | sed -E 's/loop[0-9]+/loop/; s/ overlay.*//'
