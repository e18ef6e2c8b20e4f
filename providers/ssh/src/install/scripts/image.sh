# shellcheck shell=sh
# main SSH_CONNECTION CLAIM NAME SHA256: imports an image that has been sent to a running Node.

main() {
  lock
  marked_by "$2" || refuse "the host does not carry this claim's marker"
  import_image "$3" "$4"
  rm -f "$FILES/$4"
}
