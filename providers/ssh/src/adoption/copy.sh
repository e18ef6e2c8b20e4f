# shellcheck shell=sh
# How files are sent back. A whole answer may have 1 MiB.

# say_file KEY PATH: its mode, owner, path and content. Of a large one, only the path.
say_file() {
  [ -f "$2" ] || return 0
  if [ "$(stat -L -c %s "$2")" -gt 262144 ]; then
    say too-large "$2"
  else
    say "$1" "$(stat -L -c '%a %U:%G' "$2") $(printf %s "$2" | base64 -w0) $(base64 -w0 <"$2")"
  fi
}
