# shellcheck shell=sh
# launch bootstrap|operation SCRIPT PROPERTY: starts SCRIPT as the transient unit $UNIT, and waits for its journal.
launch() {
  # /run is in memory, so the keys in the script reach no disk, and printf is built in, so no process list.
  printf %s "$2" >"$RUNTIME/$1.sh"
  if ! systemd-run --quiet --collect --unit="$UNIT" --description="Rudderpost $1" \
    --property="$3" /bin/sh "$RUNTIME/$1.sh" "$RUN"; then
    rm -f "$RUNTIME/$1.sh"
    return 1
  fi
  for _ in $(seq 100); do
    if [ -e "$RUN/journal" ]; then return; fi
    sleep 0.1
  done
  refuse "the run did not begin; see journalctl -u $UNIT"
}
