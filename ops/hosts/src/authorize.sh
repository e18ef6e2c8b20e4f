# shellcheck shell=sh
# authorize KEY OPTIONS: lets KEY log in as this user, unless a line names it already.
authorize() {
  umask 077
  file=$HOME/.ssh/authorized_keys
  mkdir -p "$HOME/.ssh" && touch "$file" || exit
  if ! grep -v '^[[:space:]]*#' "$file" | grep -qF -- "$1"; then
    # A last line without its newline would swallow ours.
    [ -z "$(tail -c 1 "$file")" ] || echo >>"$file"
    printf '%s\n' "${2:+$2 }$1 rudderpost" >>"$file" || exit
    if command -v restorecon >/dev/null; then restorecon "$HOME/.ssh" "$file"; fi
  fi
  echo authorized
}

# revoke: takes out the keys that authorize has written without options, including those of a manager that was lost.
revoke() {
  file=$HOME/.ssh/authorized_keys
  kept=$(grep -vxE 'ssh-ed25519 [A-Za-z0-9+/=]+ rudderpost' "$file" && echo .) || [ $? = 1 ] || exit
  file=$(readlink -f "$file")
  cp -p "$file" "$file.new" && printf %s "${kept%.}" >"$file.new" && sync --data "$file.new" && mv "$file.new" "$file" && echo revoked
}
