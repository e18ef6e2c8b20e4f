# shellcheck shell=sh
# bring_up start|restart|try-restart UNIT. systemd counts these starts towards its limit for crash loops, five in 10 s
# by default, and past it leaves the unit down.
bring_up() {
  systemctl reset-failed "$2" 2>/dev/null || true
  systemctl "$1" "$2"
}
