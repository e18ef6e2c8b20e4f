# shellcheck shell=sh
# main SSH_CONNECTION CLAIM RUN SCRIPT TRIES: starts SCRIPT as the run of that name, unless that has begun. One that was
# cut short begins anew, until it has had its TRIES.

main() {
  lock
  may_operate "$2" || refuse "the host does not carry this claim's marker"
  choose_run "$3"
  unit_is=$(unit_state)
  if [ -e "$RUN/journal" ]; then
    if [ "$unit_is" = running ] || [ "$5" = 1 ] || grep -q '^end ' "$RUN/journal"; then return; fi
    tries=$(find "$STATE/runs" -maxdepth 1 -name "$3*" | wc -l)
    if [ "$tries" -ge "$5" ]; then
      echo "The run was interrupted $tries times, because the host rebooted or the process was killed." >>"$RUN/log"
      printf '\nend failure 1\n' >>"$RUN/journal"
      return
    fi
    mv "$RUN" "$RUN.$tries"
  fi
  [ "$unit_is" = stopped ] || refuse "$UNIT is still busy with an earlier operation"
  systemctl stop "$UNIT" 2>/dev/null || true
  mkdir -p "$RUN"
  # Daemons that the commands start live on.
  launch operation "$4" KillMode=process
}
