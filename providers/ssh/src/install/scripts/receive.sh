# shellcheck shell=sh
# main SSH_CONNECTION CLAIM SHA256 OFFSET SIZE: stores standard input at OFFSET of a file of SIZE bytes. The file loses
# its suffix .part only once it is whole and has that sum.

# The sender hears an answer only after it has sent everything.
turn_down() {
  cat >/dev/null
  refuse "$1"
}

main() {
  part=$FILES/$3.part
  lock
  marked_by "$2" || turn_down "the host does not carry this claim's marker"
  mkdir -p "$FILES"
  exec 3<>"$part"
  # A connection that dies in silence must not keep the host from being cleaned. Should it come back to life, it
  # writes the same bytes to the same place, or into a file that is no longer linked.
  exec 9>&-
  problem=$(dd bs=1M seek="$4" oflag=seek_bytes conv=notrunc status=none 2>&1 >&3) ||
    turn_down "the file cannot be stored in $FILES: ${problem##*: }"
  [ "$(stat -c %s "$part")" -ge "$5" ] || return 0

  if [ "$(sha256sum <"$part")" != "$3  -" ]; then
    rm "$part"
    refuse "the file arrived with another SHA-256 sum than $3, and was discarded"
  fi
  sync --data "$part"
  mv "$part" "$FILES/$3"
}
