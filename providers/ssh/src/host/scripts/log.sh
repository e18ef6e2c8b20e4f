# shellcheck shell=sh
# main SSH_CONNECTION CLAIM OFFSET LENGTH: reports the run, and then a piece of its log. Changes nothing.

main() {
  if marked_by "$2"; then
    say boot-id "$(cat /proc/sys/kernel/random/boot_id)"
    say_run
    [ ! -e "$RUN/log" ] || tail -c "+$(($3 + 1))" "$RUN/log" | head -c "$4" | say_bytes log
  elif has_marker || was_released "$2"; then
    refuse "the host has been cleaned, and the log went with the claim"
  fi
}
