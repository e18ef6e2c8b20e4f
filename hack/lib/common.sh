# shellcheck shell=bash
# What every script in hack/ starts with.
set -euo pipefail
shopt -s inherit_errexit

REPO=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export REPO
export DEV_CACHE=${RUDDERPOST_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rudderpost-dev}
# Debian leaves these out of an ordinary user's PATH.
PATH=$PATH:/usr/sbin:/sbin

log() { printf '[%3ds] %s\n' "$SECONDS" "$*" >&2; }

die() {
  log "error: $*"
  exit 1
}

# usage: print the comment at the top of the running script, and fail.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0" | grep -v '^shellcheck' >&2
  exit 2
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    command -v sudo >/dev/null || die "'$1' needs root, and sudo is not installed"
    sudo "$@"
  fi
}

# need_packages PACKAGE...: install those that are missing.
need_packages() {
  local package missing=()
  command -v dpkg-query >/dev/null || die "this script needs Debian or Ubuntu"
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null | head -n 1) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  log "installing ${missing[*]}"
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 \
    install -y -qq --no-remove --no-install-recommends "${missing[@]}" >/dev/null
}

# Prints the Debian mirror that this machine uses, or nothing, as on Ubuntu.
debian_mirror() {
  # shellcheck disable=SC2016
  local query=(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)')
  if [[ ${DEBIAN_MIRROR:-} ]]; then
    echo "$DEBIAN_MIRROR"
  elif grep -qx 'ID=debian' /etc/os-release; then
    "${query[@]}" | awk -v suite="$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" \
      '$2 == suite && $1 ~ /\/debian\/?$/ && $1 !~ /\/linux\/debian/ && !seen++ { print $1 }'
  fi
}
