# shellcheck shell=sh
# patch_host BASE64 SECONDS: runs the user's script, from the folder of its run.
patch_host() (
  set -ef
  # shellcheck disable=SC2154
  script=$_rp_run/script
  (umask 077 && printf %s "$1" | base64 -d >"$script")
  # Named here and not left to the kernel, since /var may be mounted with noexec.
  interpreter=$(sed -n '1s/^#!//p' "$script")
  status=0
  # shellcheck disable=SC2086
  timeout --kill-after 30 "$2" ${interpreter:-sh -e} "$script" || status=$?
  rm -f "$script"
  [ "$status" != 124 ] || echo "The script timed out after $2 seconds."
  exit "$status"
)
