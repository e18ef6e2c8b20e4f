# shellcheck shell=sh
# How the survey and the steps alike find out what a host has.

# shellcheck disable=SC2034
FILES=/var/lib/rudderpost/files
CONFIG=/etc/containerd/config.toml
# It exists while the container runtime is being replaced.
# shellcheck disable=SC2034
FORMER_RUNTIME=/var/lib/rudderpost/former-runtime

# unit_program NAME: the program that NAME.service runs, or nothing if there is no such unit.
unit_program() {
  systemctl show --property=ExecStart --value "$1.service" 2>/dev/null | sed -n '1s/^{ path=\([^ ]*\) .*/\1/p'
}

# version_of PROGRAM ARGUMENT...: the first version that it prints, without a v. Nothing if it does not run.
version_of() {
  timeout 10 "$@" 2>/dev/null | tr ' ' '\n' | sed -n 's/^v\{0,1\}\([0-9][0-9]*\.[0-9][0-9]*\.[0-9].*\)/\1/p' | head -n 1
}

# Before 2.0, containerd cannot dump its configuration on a host that has no file of it.
dump_config() { if [ -e "$CONFIG" ]; then containerd config dump; else containerd config default; fi; }

# setting SECTION KEY: a value from containerd's dump on standard input. SECTION is a regular expression for the
# table's name without its quotes.
setting() {
  awk -v section="$1" -v key="$2" '
    /^ *\[/ { name = $0; gsub(/[][ "\047]/, "", name); inside = name ~ section; next }
    inside && $1 == key { sub(/^[^=]*= */, ""); gsub(/[][ "\047]/, ""); print; exit }'
}

# The folder in which containerd looks for CNI plugins first.
cni_folder() {
  for key in bin_dir bin_dirs; do
    folder=$(dump_config 2>/dev/null | setting '[.]cni$' "$key")
    [ -z "$folder" ] || break
  done
  folder=${folder%%,*}
  echo "${folder:-/opt/cni/bin}"
}

list_images() { timeout 15 ctr --connect-timeout 2s --namespace k8s.io images list --quiet 2>/dev/null; }

# import_image NAME SHA256: pinned, because a host without a registry could not get it again.
import_image() {
  ctr --namespace k8s.io images import "$FILES/$2"
  list_images | grep -qxF "$1" || fail "the archive holds no image named $1"
  ctr --namespace k8s.io images label "$1" io.cri-containerd.pinned=pinned >/dev/null
}

serves_cri() { ctr plugins list | grep -E '^io[.]containerd[.]grpc[.]v1 +cri .* ok *$' >/dev/null; }
