# shellcheck shell=sh
# users. A hash passes only through variables and the shell's own printf, so that no process list shows it.
# shellcheck disable=SC2154

SUDOERS=/etc/sudoers.d/90-cloud-init-users
# What undo.sh leaves as the password of an account that a run created.
RELEASED='!rudderpost-released-1'

password_of() { getent shadow "$1" | cut -d: -f2; }

# add_user NAME LOGIN lock|unlock HASH HOME PRIMARY_GROUP GROUPS [OPTION_OF_USERADD...]
# It sets $user and $protected for add_sudo_rules and add_keys.
add_user() {
  user=$1 login=$2 lock=$3 hash=$4 home=$5 primary=$6 groups=$7 protected=
  shift 7
  for tool in useradd usermod chpasswd; do need "$tool" "passwd or shadow-utils"; done
  if uid=$(id -u "$user" 2>/dev/null); then
    if [ "$uid" = 0 ] || [ "$uid" = "$(id -u "$login")" ]; then
      echo "cleaning depends on $user, so its account, password and sudo rules stay as they are"
      protected=yes
      return
    elif [ "$(password_of "$user")" != "$RELEASED" ]; then
      echo "$user exists, so its account and password stay as they are"
      set_lock
      return
    fi
  fi
  [ -z "$home" ] || [ "$(readlink -m "$home")" != "$(readlink -m "$(home_of "$login")")" ] ||
    fail "$home is the home directory of $login, whom Rudderpost logs in as. Give $user another homedir"

  remember "users/$user/created"
  if [ -n "$uid" ]; then
    # Made anew, so that nothing of the last claim's settings stays; under the same IDs, which own its files.
    gid=$(id -g "$user") own_group=$(id -gn "$user")
    userdel --force "$user"
    if [ "$own_group" = "$user" ]; then
      getent group "$user" >/dev/null || groupadd --gid "$gid" "$user"
      primary=${primary:-$user}
    fi
    set -- "$@" --uid "$uid"
  fi
  for group in $(echo "$groups" | tr , ' ') $primary; do
    getent group "$group" >/dev/null || groupadd "$group"
  done
  useradd --create-home ${home:+--home-dir "$home"} ${primary:+--gid "$primary"} ${groups:+--groups "$groups"} \
    "$@" "$user"
  if [ -n "$hash" ]; then
    # chpasswd's complaints may quote the hash.
    printf '%s:%s\n' "$user" "$hash" | chpasswd --encrypted >/dev/null 2>&1 ||
      fail "chpasswd refuses the password of $user. Give a hash, as from: openssl passwd -6"
    [ "$lock" = unlock ] || usermod --lock "$user"
  fi
}

# For an account that was there before. An empty password is never unlocked.
set_lock() {
  case $lock:$(password_of "$user") in
    lock:[!!]*) remember "users/$user/locked" && usermod --lock "$user" ;;
    unlock:!\$*) remember "users/$user/unlocked" && usermod --unlock "$user" ;;
  esac
}

# add_sudo_rules RULE...
add_sudo_rules() {
  # The last rule that matches wins, so even a generous one could bring back a password prompt.
  [ -z "$protected" ] || return 0
  need visudo sudo
  grep -Eqs '^[#@]includedir[[:space:]]+/etc/sudoers\.d/?[[:space:]]*$' /etc/sudoers /usr/etc/sudoers ||
    fail "sudo does not read /etc/sudoers.d. Add the line '@includedir /etc/sudoers.d' with visudo"
  for rule; do
    shift
    grep -qsxF -- "$user $rule" "$SUDOERS" || set -- "$@" "$user $rule"
  done
  [ $# != 0 ] || return 0
  # One bad line can stop sudo for everyone.
  printf '%s\n' "$@" | visudo --check --file - >/dev/null || fail "the sudo rule of $user is not valid; see sudoers(5)"

  set -- '' "# User rules for $user" "$@"
  install -d -m 750 "${SUDOERS%/*}"
  if [ ! -e "$SUDOERS" ]; then
    set -- '# Created by Rudderpost' "$@"
    remember sudoers/created
    install -m 440 /dev/null "$SUDOERS"
  fi
  remember sudoers/lines "$@"
  append_lines "$SUDOERS" "$@"
}

# Prints the first of sshd's files that is this user's alone.
key_file() {
  sshd -T -C "user=$user,host=localhost,addr=127.0.0.1" 2>/dev/null | HOME=$home USER=$user awk '
    function put(text, token, value,  at) {
      at = index(text, token)
      return at ? substr(text, 1, at - 1) value put(substr(text, at + 2), token, value) : text
    }
    $1 == "authorizedkeysfile" {
      for (i = 2; i <= NF && !path; i++) if ($i ~ /%[hu]/ || ($i !~ /^\// && $i != "none")) path = $i
    }
    END {
      if (!path) path = ".ssh/authorized_keys"
      if (path !~ /^(\/|%h)/) path = "%h/" path
      print put(put(path, "%u", ENVIRON["USER"]), "%h", ENVIRON["HOME"])
    }'
}

# add_keys [BASE64 LINE]...: a key that is there already keeps its line, and so its options.
add_keys() {
  home=$(readlink -m "$(home_of "$user")") owner=$(id -u "$user"):$(id -g "$user")
  keys=$(key_file)
  # The user may have put a link there, for root to write through.
  [ "$(readlink -m "$keys")" = "$(realpath --canonicalize-missing --no-symlinks "$keys")" ] ||
    fail "$keys is reached through a symbolic link, so no key is added to it"
  if [ ! -d "${keys%/*}" ]; then
    mkdir -p "${keys%/*}"
    case $keys in "$home"/*) chmod 700 "${keys%/*}" && chown -h "$owner" "${keys%/*}" ;; esac
  fi
  remember "users/$user/key-file" "$keys"
  if [ ! -e "$keys" ]; then
    remember "users/$user/key-file-created"
    (umask 077 && set -C && : >"$keys")
    chown -h "$owner" "$keys"
  fi
  while [ $# != 0 ]; do
    if ! grep -v '^[[:space:]]*#' "$keys" | tr -s ' \t\r' '\n' | grep -qxF -- "$1"; then
      remember "users/$user/keys" "$2"
      { [ -z "$(tail -c 1 "$keys")" ] || echo; printf '%s\n' "$2"; } |
        chroot --userspec="$(stat -c +%u:+%g "$keys")" / tee -a "$keys" >/dev/null
    fi
    shift 2
  done
  ! command -v restorecon >/dev/null || restorecon -R "${keys%/*}" || true
}
