# shellcheck shell=sh
# Runs a compiled cloud-config, whose steps follow this text. $1 is the folder for the journal and the log.
#
# The user's commands run inside this shell, so every name here starts with _rp_, and `set -e` is theirs to choose.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin
export HOME="${HOME:-/root}"
_rp_path=$PATH
_rp_run=$1
_rp_pending=

_rp_record() {
  printf '%s\n' "$1" >>"$_rp_run/journal" && PATH=$_rp_path sync --data "$_rp_run/journal"
}

# A step that cannot be recorded does not run.
_rp_begin() {
  _rp_record "begin $1" || exit
  printf '==> %s\n' "$1" >>"$_rp_run/log"
}

# _rp_start INSTANCE_ID
_rp_start() {
  # The script holds keys. This shell has it open, and nothing else needs it.
  rm -f "$0"
  umask 077
  printf 'format 1\nboot %s\n' "$(cat /proc/sys/kernel/random/boot_id)" >"$_rp_run/journal.$$" || exit
  sync --data "$_rp_run/journal.$$"
  # The link fails if there is a journal already: this is what makes a second run impossible.
  ln "$_rp_run/journal.$$" "$_rp_run/journal" || exit
  rm "$_rp_run/journal.$$"
  sync --data "$_rp_run" "$_rp_run/.." "$_rp_run/../.."
  exec </dev/null >>"$_rp_run/log" 2>&1
  umask 022
  cd / || exit
  export INSTANCE_ID="$1"
}

# _rp_check STATUS: ends the run if the section before it failed.
_rp_check() {
  [ "$1" != 0 ] || return 0
  # A step that fails because the host is going down was interrupted, and leaves no verdict.
  [ "$(systemctl is-system-running 2>/dev/null)" = stopping ] || _rp_record "end failure $1"
  exit 0
}

# _rp_command NAME required|optional TEXT
_rp_command() {
  if [ -z "$_rp_pending" ]; then _rp_name=$1 _rp_need=optional; fi
  if [ "$2" = required ]; then _rp_need=required; fi
  _rp_pending="$_rp_pending$3
"
  # cloud-init joins the entries into one script, so an `if` or a loop may span several.
  printf %s "$_rp_pending" | /bin/sh -n 2>/dev/null || return 0
  _rp_flush
}

_rp_flush() {
  [ -n "$_rp_pending" ] || return 0
  _rp_text=$_rp_pending _rp_pending=
  _rp_begin "$_rp_name"
  # Outside any `if` or `||`, which would switch off a `set -e` in the entry.
  _rp_evaluate
  _rp_status=$?
  _rp_record "exit $_rp_status" || exit
  if [ "$_rp_status" != 0 ]; then
    if [ "$_rp_need" = required ]; then exit "$_rp_status"; fi
    printf '==> %s failed with exit code %s; carrying on\n' "$_rp_name" "$_rp_status" >>"$_rp_run/log"
  fi
}

_rp_evaluate() { eval "$_rp_text"; }

# _rp_write_file NAME PATH MODE OWNER append|replace BASE64
_rp_write_file() {
  _rp_begin "$1"
  mkdir -p "${2%/*}/" || exit
  # The owner and mode are set before the content is there to be read.
  (umask 077 && true >>"$2") || exit
  [ -z "$4" ] || chown -- "$4" "$2" || exit
  chmod "$3" "$2" || exit
  if [ "$5" = replace ]; then true >"$2" || exit; fi
  printf %s "$6" | base64 -d >>"$2" || exit
  _rp_record "exit 0" || exit
}

# _rp_make_folders PATH OWNER: as in cloud-init, the folders that are made for a file belong to its owner. If that
# fails, so does _rp_write_file, which reports it.
_rp_make_folders() {
  if [ -n "${1%/*}" ] && [ ! -e "${1%/*}" ]; then
    _rp_make_folders "${1%/*}" "$2"
    { mkdir "${1%/*}" && chown -- "$2" "${1%/*}"; } 2>/dev/null
  fi
}

# _rp_expect_file NAME PATH
_rp_expect_file() {
  [ ! -e "$2" ] || return 0
  _rp_begin "$1"
  echo "$2 was not written: the commands ended before kubeadm had run"
  exit 1
}

_rp_finish() { _rp_record "end success"; }
