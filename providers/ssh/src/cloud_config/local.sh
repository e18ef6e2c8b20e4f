# shellcheck shell=sh
# main SSH_CONNECTION read OFFSET LENGTH: reports the run of `node init`, and then a piece of its log.
# main SSH_CONNECTION start DIGEST SCRIPT first|again: starts that run.

RUN=$STATE/runs/node-init
UNIT=rudderpost-node-init.service

start() {
  lock
  ! has_marker || refuse "a Machine has claimed this host"
  unit_is=$(unit_state)
  [ "$unit_is" = stopped ] || refuse "another rudderpost node init is running on this host"
  if [ -e "$RUN/journal" ]; then
    [ "$3" = again ] || refuse "another rudderpost node init has run on this host in the meantime"
    rm -rf --one-file-system "$RUN.previous"
    mv "$RUN" "$RUN.previous"
  fi
  mkdir -p "$RUN"
  echo "sha256 $1" >"$RUN/digest"
  printf %s "$2" >"$RUNTIME/node-init.sh"
  # The run holds the lock, so that no claim marks the host under it. Daemons that it starts outlive it.
  if ! systemd-run --quiet --collect --unit="$UNIT" --description="rudderpost node init" --property=KillMode=process \
    flock --close "$RUNTIME/lock" /bin/sh "$RUNTIME/node-init.sh" "$RUN"; then
    rm -f "$RUNTIME/node-init.sh"
    return 1
  fi
  flock --unlock 9
  for _ in $(seq 300); do
    if [ -e "$RUN/journal" ]; then return; fi
    sleep 0.1
  done
  refuse "the run did not begin; see journalctl -u $UNIT"
}

main() {
  if [ "$2" = start ]; then
    start "$3" "$4" "$5"
    return
  fi
  say boot-id "$(cat /proc/sys/kernel/random/boot_id)"
  say_run
  [ ! -e "$RUN/digest" ] || say digest "$(cat "$RUN/digest")"
  [ ! -e "$RUN/log" ] || tail -c "+$(($3 + 1))" "$RUN/log" | head -c "$4" | say_bytes log
}
