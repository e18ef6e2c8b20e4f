# shellcheck shell=bash
# What a host keeps while it is off: an overlay over the shared image, and any data disks.

DATA_DISK_SIZE=1G

# create_disk N SYSTEM: the files that make host N differ from the image.
create_disk() {
  local n=$1 system=$2 disk=$STATE/hosts/$1 database
  # A reinstallation leaves the data disks alone.
  [[ ! -d $disk ]] || find "$disk" -mindepth 1 -maxdepth 1 ! -name 'data-*.img' -exec rm -rf --one-file-system {} +
  # A host's disk has set-user-ID programs, which the machine's other users must not reach.
  mkdir -p "$STATE/hosts"
  install -d -m 700 "$disk"
  mkdir -p "$disk"/{scratch,root,upper/etc/ssh}
  echo "$IMAGE" >"$disk/image"
  # /var is a plain directory, because containerd cannot stack overlays on an overlay.
  cp -a "$IMAGE/$system/var" "$disk/var"
  # Hard links for image content, which nothing writes to: hosts share disk and page cache.
  if [[ $system == kubernetes && -d $IMAGE/containerd ]]; then
    cp -al "$IMAGE/containerd" "$disk/var/lib/"
    for database in "$disk"/var/lib/containerd/*/*.db; do
      cp "$database" "$database.new"
      mv "$database.new" "$database"
    done
  fi
  give_identity "$n" "$disk/upper"
  echo "$system" >"$disk/system"
}

# give_identity N ROOT
give_identity() {
  local n=$1 etc=$2/etc
  echo "host$n" >"$etc/hostname"
  tr -d - </proc/sys/kernel/random/uuid >"$etc/machine-id"
  printf '127.0.0.1 localhost\n%s host%s\n' "$(address "$n")" "$n" >"$etc/hosts"
  ssh-keygen -q -t ed25519 -N '' -C '' -f "$etc/ssh/ssh_host_ed25519_key"
  install -D -m 600 "$STATE/id_ed25519.pub" "$2/root/.ssh/authorized_keys"
}

has_disk() { [[ -e $STATE/hosts/$1/system ]]; }

# copy_disk FROM TO: byte for byte, identity included, as a golden image is copied. Both hosts are off.
copy_disk() {
  rm -rf --one-file-system "$STATE/hosts/$2"
  cp -a "$STATE/hosts/$1" "$STATE/hosts/$2"
}

# add_data_disk N: prints the path that the disk has on the host from its next boot.
add_data_disk() {
  local index=1
  while [[ -e $STATE/hosts/$1/data-$index.img ]]; do index=$((index + 1)); done
  truncate --size "$DATA_DISK_SIZE" "$STATE/hosts/$1/data-$index.img"
  echo "/dev/disk/by-id/lab-$index"
}

# attach_data_disks N: prints the names of their loop devices.
attach_data_disks() {
  local file
  for file in "$STATE/hosts/$1"/data-*.img; do
    [[ ! -e $file ]] || basename "$(losetup --find --show --partscan "$file")"
  done
}

detach_data_disks() {
  local file
  for file in "$STATE/hosts/$1"/data-*.img; do
    [[ ! -e $file ]] || losetup --associated "$file" --noheadings --output NAME | xargs -r losetup --detach
  done
}

# denied_devices [LOOP_DEVICE...]: "MAJOR:MINOR" for the block devices that a host must not open, which are all but
# these. cgroup v1 allows no exception to a wildcard, and a partition gets its number only when it is made; so the
# majors of loop devices and partitions are denied one device at a time.
denied_devices() {
  local device name
  if (($# == 0)); then
    echo '*:*'
    return
  fi
  sed '1,/^Block/d' /proc/devices | awk '$2 != "loop" && $2 != "blkext" { print $1 ":*" }'
  for device in /sys/class/block/*; do
    name=${device##*/}
    # Once another host's partition is gone, the kernel may give its number to one of this host's.
    if [[ $name == loop*[0-9]p[0-9]* ]] && grep -qsF "$LAB_DIR/" "${device%p*}/loop/backing_file"; then continue; fi
    [[ " $* " == *" ${name%p[0-9]*} "* || " $* " == *" $name "* ]] || grep -E '^(7|259):' "$device/dev" || true
  done
}
