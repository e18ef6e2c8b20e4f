# shellcheck shell=sh
# main SSH_CONNECTION CLAIM RUN OFFSET LENGTH: reports a run, and then a piece of its log. Changes nothing.
# The OFFSET "end" stands for the last LENGTH bytes. Without a RUN it lists the runs, the oldest first.

list_runs() {
  for log in "$STATE"/runs/*/log "$CLEANING/log"; do
    [ ! -e "$log" ] || echo "$(date --reference "$log" +%s.%N) $(basename "${log%/log}")"
  done | sort -n | cut -d' ' -f2 | say_lines run
}

main() {
  if marked_by "$2" || { [ -z "$2" ] && ! has_marker; }; then
    case $3 in
      '') list_runs && return ;;
      bootstrap) ;;
      cleaning) RUN=$CLEANING ;;
      *) choose_run "$3" ;;
    esac
    say boot-id "$(cat /proc/sys/kernel/random/boot_id)"
    say_run
    [ -e "$RUN/log" ] || return 0
    if [ "$4" = end ]; then tail -c "$5" "$RUN/log"; else tail -c "+$(($4 + 1))" "$RUN/log" | head -c "$5"; fi |
      say_bytes log
  elif [ -z "$2" ]; then
    refuse "the host carries the marker of another claim"
  elif has_marker || was_released "$2"; then
    refuse "the host has been cleaned, and cleaning removed the log"
  fi
}
