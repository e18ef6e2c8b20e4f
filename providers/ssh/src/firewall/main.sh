# shellcheck shell=sh
# main SSH_CONNECTION CLAIM RULES

main() {
  lock
  marked_by "$2" || refuse "the host does not carry this claim's marker"
  ! was_released "$2" || refuse "the claim has been released"
  open_ports "$3"
}
