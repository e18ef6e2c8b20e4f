# shellcheck shell=sh
# main SSH_CONNECTION CLAIM SCRIPT: starts SCRIPT as a transient unit, unless a run has ever begun under this claim.

main() {
  lock
  marked_by "$2" || refuse "the host does not carry this claim's marker"
  ! was_released "$2" || refuse "the claim has been released"
  unit_is=$(unit_state)
  if [ -e "$RUN/journal" ] || [ "$unit_is" = running ]; then return; fi

  # A unit that ended before it wrote a journal has run nothing, but still holds the name.
  systemctl stop "$UNIT" 2>/dev/null || true
  mkdir -p "$RUN"
  # Cleaning must know this keepalived from one that the host's owner sets up.
  case $3 in *keepalived*) : >"$BASELINE/keepalived.ours" && sync --data "$BASELINE" ;; esac
  # This lets daemons that the commands start live until the host is cleaned.
  launch bootstrap "$3" RemainAfterExit=yes
}
