# shellcheck shell=sh
# patch_host BASE64 SECONDS: runs the user's script, from the folder of its run.
patch_host() (
  set -e
  # shellcheck disable=SC2154
  script=$_rp_run/script
  (umask 077 && printf %s "$1" | base64 -d >"$script")
  chmod 700 "$script"
  had_kubelet=$(systemctl is-active kubelet.service || true)
  status=0
  case $(head -c 2 "$script") in
    '#!') timeout --kill-after 30 "$2" "$script" || status=$? ;;
    *) timeout --kill-after 30 "$2" sh -e "$script" || status=$? ;;
  esac
  rm -f "$script"
  [ "$status" != 124 ] || echo "The script was ended after $2 seconds."
  [ "$status" = 0 ] || exit "$status"
  # Its Node would look Ready for most of a minute yet.
  if [ "$had_kubelet" = active ] && ! systemctl start kubelet.service; then
    echo "The script has left a kubelet that does not start."
    exit 1
  fi
)
