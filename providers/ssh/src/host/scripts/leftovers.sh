# shellcheck shell=sh
# The record of what a cluster has left on the host. Cleaning writes it, and it outlasts the marker and the SSHHost.
#
# After "format 1", "id", "cluster" and "cluster-id", each line is "item KIND SINCE UUID PATH". Files in PATH count if
# they have changed after the Unix time SINCE. UUID is that of their file system, or "-" for the root's. In PATH the
# byte 001 stands for a line break.
LEFTOVERS=$STATE/leftovers
# The default folders of local-path, Longhorn, Rook, OpenEBS and the hostpath drivers. They count without a record.
VOLUME_FOLDERS="/opt/local-path-provisioner /var/lib/rancher/k3s/storage /var/lib/longhorn /var/lib/rook /var/openebs
  /var/local/openebs /var/lib/csi-hostpath-data /var/hpvolumes"
LINE_BREAK=$(printf '\001')

# decode_place TEXT: sets $place to the path that the record spells in this way.
decode_place() {
  place=$1
  case $1 in *"$LINE_BREAK"*) place=$(printf %s "$1" | tr '\001' '\n') ;; esac
}

# file_system_of PATH: prints the UUID of the file system that holds the path or would hold it, or "-".
file_system_of() (
  existing=$1
  while [ ! -e "$existing" ]; do existing=$(dirname "$existing"); done
  mounted=$(findmnt --noheadings --raw --nofsroot --output SOURCE,TARGET --target "$existing" | tail -n 1)
  if [ "${mounted#* }" != / ] && uuid=$(uuid_of_device "${mounted%% *}"); then echo "$uuid"; else echo -; fi
)

# holds_something KIND SINCE UUID PATH: whatever cannot be looked at counts as being there.
holds_something() {
  case $1 in CSIVolume | Unsearched) return 0 ;; esac
  decode_place "$4"
  if [ "$3" != - ] && [ "$(file_system_of "$place")" != "$3" ]; then
    # A disk that is no longer mounted there keeps its files for as long as its file system exists.
    searched=0
    timeout 5 blkid --cache-file /dev/null --match-token "UUID=$3" >/dev/null || searched=$?
    [ "$searched" != 2 ]
  elif [ -b "$place" ]; then
    ! timeout 5 cmp -s -n 4194304 "$place" /dev/zero
  else
    # Images and system logs are no cluster's data, on whichever disk they lie.
    [ -e "$place" ] && [ -n "$(timeout 5 find -H "$place" \
      \( -name lost+found -o -name 'io.containerd.*' -o -path /var/log/journal \) -prune \
      -o -type f -newerct "@$2" -print -quit || echo unknown)" ]
  fi
}

# still_held SECONDS: passes on those lines "KIND SINCE UUID PATH" that hold something, and after SECONDS all of them.
still_held() {
  give_up_at=$(($(date +%s) + $1))
  awk '!seen[$0]++' | while IFS= read -r item; do
    kind=${item%% *} rest=${item#* }
    since=${rest%% *} rest=${rest#* }
    if [ "$(date +%s)" -ge "$give_up_at" ] || holds_something "$kind" "$since" "${rest%% *}" "${rest#* }"; then
      printf '%s\n' "$item"
    fi
  done
}

record_is_readable() { grep -qsx 'format 1' "$LEFTOVERS"; }

# recorded KEY
recorded() { ! record_is_readable || sed -n "s/^$1 //p" "$LEFTOVERS"; }

recorded_items() {
  recorded item
  [ ! -e "$LEFTOVERS" ] || record_is_readable || echo "Unsearched 0 - $LEFTOVERS"
}

# The first 20 that are there now.
list_leftovers() {
  {
    recorded_items
    for folder in $VOLUME_FOLDERS; do [ ! -d "$folder" ] || echo "Volume 0 - $folder"; done
  } | still_held 8 2>/dev/null | head -n 20
}

leftovers_id() { recorded id | grep . || echo unrecorded; }

say_leftovers() {
  held=$(list_leftovers)
  [ -n "$held" ] || return 0
  say leftovers-id "$(leftovers_id)"
  say leftovers-cluster "$(recorded cluster)"
  say leftovers-cluster-id "$(recorded cluster-id)"
  printf '%s\n' "$held" | say_lines leftover
}
