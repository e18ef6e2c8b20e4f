# shellcheck shell=sh
# The part of cleaning that finds what it must leave: volume data, and copies of the cluster's credentials. Nothing here
# deletes any of that. Places are printed as the lines "KIND SINCE UUID PATH" of leftovers.sh.
# shellcheck disable=SC2154

# Leaves the rest of the cleaning enough of its deadline.
SEARCH_SECONDS=120
# Packages, images and the system's journal. They are large, and change with every patch.
NOT_SEARCHED="/proc /sys /dev /boot /lib /snap /usr/lib /usr/share /usr/src /var/cache /var/lib/apt /var/lib/dpkg
  /var/lib/rpm /var/lib/containerd /var/lib/containers/storage /var/log/journal /run/containerd /run/log/journal"

# note_places KIND SINCE: for each line of standard input that names something.
note_places() {
  while IFS= read -r spelled; do
    decode_place "$spelled"
    [ ! -e "$place" ] || printf '%s %s %s %s\n' "$1" "$2" "$(file_system_of "$place")" "$spelled"
  done
}

# note_files KIND: as note_places, for names that end with NUL.
note_files() { tr '\n\0' '\001\n' | note_places "$1" 0; }

# expected KIND: the paths of that kind which the manager has named.
expected() { printf '%s\n' "$EXPECTED" | sed -n "s/^$1 //p"; }

# Where the local volumes that Pods have mounted really are: below another mount of the same device, or that device.
mounted_local_volumes() {
  awk '
    { for (i = 7; $i != "-"; i++) {} }
    $5 ~ /\/kubernetes\.io~local-volume\// { volume[$3 " " $4] = $(i + 2); next }
    $5 !~ /\/kubelet\// { count++; device[count] = $3; root[count] = ($4 == "/" ? "" : $4); target[count] = $5 }
    END {
      for (key in volume) {
        split(key, part, " ")
        found = volume[key]
        for (n = count; n > 0; n--) if (device[n] == part[1] && index(part[2] "/", root[n] "/") == 1)
          found = (target[n] == "/" ? "" : target[n]) substr(part[2], length(root[n]) + 1)
        sub(/\/$/, "", found)
        if (found ~ /^\//) print found
      }
    }' /proc/self/mountinfo | while read -r target; do
    decode_target "$target"
    printf '%s\0' "$path"
  done
}

# The disks of the cloud-config's mounts, except those that cleaning empties or that hold only images or logs.
note_data_disks() {
  for entry in "$RUN"/undo/mounts/*; do
    if [ ! -s "$entry/target" ] || [ -d "$entry/entries" ]; then continue; fi
    target=$(cat "$entry/target")
    case $target in /var/lib/containerd | /var/log) continue ;; esac
    if grep -qs . "$entry/uuid"; then
      printf 'DataDisk %s %s %s\n' "$CLAIMED_AT" "$(cat "$entry/uuid")" "$target"
    elif mountpoint -q "$target"; then
      note_disk_on "$target"
    fi
  done
}

# note_disk_on FOLDER: if a whole file system is mounted there, and has been written to since the claim.
note_disk_on() {
  uuid=$(file_system_of "$1")
  [ "$uuid" != - ] && [ "$(findmnt --noheadings --output FSROOT --mountpoint "$1" | tail -n 1)" = / ] || return 0
  printf 'DataDisk %s %s %s\n' "$CLAIMED_AT" "$uuid" "$1" | still_held 10
}

# A disk that a command has mounted for etcd or the kubelet is only unmounted, and keeps their data and keys. Pods'
# volumes are not meant.
note_disks_of_commands() {
  blocking_mounts | while read -r target; do
    decode_target "$target"
    case $path in */kubelet/*) continue ;; esac
    for entry in "$RUN"/undo/mounts/*; do
      if [ -d "$entry/entries" ] && [ "$(cat "$entry/target")" = "$path" ]; then continue 2; fi
    done
    note_disk_on "$path"
  done
}

note_volumes() {
  expected Volume | note_places Volume 0
  expected CSIVolume | sed 's/^/CSIVolume 0 - /'
  # Other Nodes' volumes may have the same paths as folders of this host's own.
  expected ClusterVolume | note_places Volume "$CLAIMED_AT"
  mounted_local_volumes | note_files Volume
  for folder in $VOLUME_FOLDERS; do echo "$folder"; done | note_places Volume 0
  if [ -d /var/lib/rook ]; then
    timeout 10 blkid --match-token TYPE=ceph_bluestore --output device | note_places Volume 0
  fi
  note_data_disks
  note_disks_of_commands
}

# fragments LABEL: reads a PEM file, and prints text that only a copy of its blocks with that label has: one line of
# each, and a piece of the file in base64, as a kubeconfig or a Secret holds it. Both miss the parts that all keys share.
fragments() {
  pem=$(cat)
  printf '%s\n' "$pem" | tr -d '\r' | awk -v label="$1-----" '
    /^-----BEGIN/ { inside = index($0, label); count = 0; next }
    /^-----END/ { if (inside) print line[(count > 4 ? count - 1 : 1)]; inside = 0 }
    inside { line[++count] = $0 }' || : >"$SCRATCH/incomplete"
  case $pem in *"END"*"$1-----")
    printf '%s\n' "$pem" | base64 -w0 | awk 'length >= 300 { print substr($0, length - 249, 64) }'
    ;;
  esac
}

# embedded FIELD LABEL FILE: the fragments of what a kubeconfig holds in that field.
embedded() {
  sed -n "s/^ *$1: *//p" "$3" | tr -d "\"'" | while read -r encoded; do
    printf %s "$encoded" | base64 -d | fragments "$2"
  done
}

# Writes $SCRATCH/keys and $SCRATCH/authority, for grep -F. A short line would match by chance.
collect_fragments() {
  find -H /etc/kubernetes /var/lib/kubelet/pki -type f -size -128k >"$SCRATCH/sources" 2>/dev/null || true
  while IFS= read -r file; do
    if grep -qs -e '^-----BEGIN.*PRIVATE KEY' "$file"; then fragments 'PRIVATE KEY' <"$file"; fi
    embedded client-key-data 'PRIVATE KEY' "$file"
  done <"$SCRATCH/sources" | awk 'length >= 60' >"$SCRATCH/keys"
  while IFS= read -r file; do
    case $file in
      */ca.crt) fragments CERTIFICATE <"$file" ;;
      */admin.conf | */kubelet.conf) embedded certificate-authority-data CERTIFICATE "$file" ;;
    esac
  done <"$SCRATCH/sources" | awk 'length >= 60' >"$SCRATCH/authority"
}

# in_time COMMAND...: ends the command with the search's deadline, and notes that the search is incomplete.
in_time() {
  left=$((SEARCH_ENDS - $(date +%s))) outcome=124
  if [ "$left" -gt 0 ]; then outcome=0 && { timeout --kill-after 5 "$left" "$@" || outcome=$?; }; fi
  case $outcome in 124 | 137) : >"$SCRATCH/incomplete" ;; esac
  return "$outcome"
}

# Mounts that are not this host's own storage, such as network shares and containers' roots.
foreign_mounts() {
  awk '{ for (i = 7; $i != "-"; i++) {} }
    $5 != "/" && $5 !~ /\/kubelet\/|\/containerd\// && $(i + 1) != "tmpfs" && $(i + 1) != "zfs" &&
      ($(i + 2) !~ /^\/dev\// || $(i + 1) == "squashfs") { print $5 }' /proc/self/mountinfo |
    while read -r target; do
      decode_target "$target"
      printf '%s\n' "$path"
    done
}

# Lists the files that have changed since the claim in $SCRATCH/packed, small and large. Folders that cleaning empties
# are left out, and so are volumes, which count as a whole.
list_changed_files() {
  set -- -name 'io.containerd.*'
  for folder in $NOT_SEARCHED $VOLUME_FOLDERS "$RUNTIME"; do set -- "$@" -o -path "$folder"; done
  { guarded_dirs && foreign_mounts && expected Volume; } >"$SCRATCH/skipped"
  while IFS= read -r folder; do set -- "$@" -o -path "$folder"; done <"$SCRATCH/skipped"
  : >"$SCRATCH/packed" && : >"$SCRATCH/small" && : >"$SCRATCH/large"
  in_time find / /dev/shm -ignore_readdir_race \( "$@" \) -prune -o -type f -size +0 -newerct "@$CLAIMED_AT" \( \
    ! -path '/var/log/*' -regextype posix-extended -regex '.*\.(tar|tgz|gz|xz|zst|bz2|zip)' -fprint0 "$SCRATCH/packed" \
    -o -size -32M -fprint0 "$SCRATCH/small" -o -fprint0 "$SCRATCH/large" \) 2>"$SCRATCH/errors" || true
  ! grep -q 'Input/output error' "$SCRATCH/errors" || : >"$SCRATCH/incomplete"
}

# containing GREP_ARGUMENT...: passes on the names of the files that match. Names end with NUL.
containing() { in_time xargs -0r grep -lsZ "$@" -- || true; }

# each_file FUNCTION: passes on the names of the files for which it succeeds.
each_file() {
  tr '\n\0' '\001\n' | while IFS= read -r spelled && [ ! -e "$SCRATCH/incomplete" ]; do
    decode_place "$spelled"
    if "$1" "$place"; then printf '%s\0' "$place"; fi
  done
}

# A bbolt file has its magic number at offset 16, and every cluster has namespaces.
is_etcd_snapshot() {
  [ "$(in_time od -An -tx1 -j16 -N4 "$1")" = ' ed da 0c ed' ] && in_time grep -qF /registry/namespaces/ "$1"
}

# A key, a kubeconfig and a snapshot all come with the cluster's authority, so in an archive that is enough.
packs_credentials() {
  case $1 in
    *.tar) set -- cat "$1" ;;
    *.tgz | *.gz) set -- gzip -dc "$1" ;;
    *.xz) set -- xz -dc "$1" ;;
    *.zst) set -- zstd -dc "$1" ;;
    *.bz2) set -- bzip2 -dc "$1" ;;
    *.zip) set -- unzip -p "$1" ;;
  esac
  in_time "$@" </dev/null | grep -qF -f "$SCRATCH/keys" -f "$SCRATCH/authority"
}

note_credentials() {
  expected SecretFile | note_places SecretFile 0
  SEARCH_ENDS=$(($(date +%s) + SEARCH_SECONDS))
  collect_fragments
  list_changed_files
  { containing -F /registry/namespaces/ <"$SCRATCH/small" && cat "$SCRATCH/large"; } |
    each_file is_etcd_snapshot | note_files EtcdSnapshot
  containing -F -f "$SCRATCH/keys" <"$SCRATCH/small" | note_files Credentials
  # A kubeconfig for this cluster with a login of its own, as `get kubeconfig` prints it.
  containing -F -f "$SCRATCH/authority" <"$SCRATCH/small" | containing -E '(client-key-data|token)"?: *"?[^ "]' |
    note_files Credentials
  each_file packs_credentials <"$SCRATCH/packed" | note_files Credentials
  [ ! -e "$SCRATCH/incomplete" ] || echo 'Unsearched 0 - /'
}

# save_as FILE: replaces the file with standard input, in a way that a power cut cannot tear.
save_as() { cat >"$1.new" && sync --data "$1.new" && mv "$1.new" "$1" && sync --data "${1%/*}"; }

# find_leftovers CLAIM: runs once, while the keys and the Pods' mounts are still there. A disk that is full may have
# room for the result only later.
find_leftovers() {
  CLAIMED_AT=$(date --reference "$STATE/claim" +%s.%N) FOUND=$RUNTIME/found.$1 SCRATCH=$RUNTIME/search
  [ ! -e "$BASELINE/found" ] || return 0
  if [ ! -e "$FOUND" ]; then
    # A refusal must not be redirected below.
    cloud_has_record || true
    rm -rf "$SCRATCH"
    mkdir "$SCRATCH"
    recorded_items >"$FOUND.new"
    note_volumes >>"$FOUND.new"
    note_credentials >>"$FOUND.new"
    rm -r "$SCRATCH"
    mv "$FOUND.new" "$FOUND"
  fi
  save_as "$BASELINE/found" <"$FOUND" || true
}

# Drops what cleaning has removed, while the cloud-config's disks can still be looked at.
check_leftovers() {
  [ ! -e "$BASELINE/held" ] || return 0
  [ -e "$BASELINE/found" ] || save_as "$BASELINE/found" <"$FOUND"
  still_held 20 <"$BASELINE/found" >"$FOUND.held"
  save_as "$BASELINE/held" <"$FOUND.held"
}

# record_leftovers CLAIM CLUSTER_ID
record_leftovers() {
  # A mount of the cloud-config may have hidden a file that was written before it.
  { cat "$BASELINE/held" && expected SecretFile | note_places SecretFile 0; } | still_held 20 >"$FOUND.held"
  if [ -s "$FOUND.held" ]; then
    {
      printf 'format 1\nid %s\ncluster-id %s\n' "$1" "$2"
      grep '^cluster ' "$STATE/claim" || true
      sed 's/^/item /' "$FOUND.held"
    } | save_as "$LEFTOVERS"
  else
    rm -f "$LEFTOVERS"
  fi
  rm -f "$FOUND" "$FOUND.held"
}
