# shellcheck shell=sh
# The steps that install programs, within a run of runner.sh. Each leaves alone what is already right.

# shellcheck disable=SC2034
BASELINE=/var/lib/rudderpost/baseline

# step NAME FUNCTION ARGUMENT...
step() {
  _rp_begin "install ($1)"
  shift
  # Outside any `if` or `||`, which would switch `set -e` off.
  (
    set -e
    "$@"
  )
  status=$?
  [ "$status" = 0 ] || exit "$status"
  _rp_record "exit 0" || exit
}

fail() {
  echo "$1"
  exit 1
}

# Some distributions keep all of /usr read-only.
bin_folder() {
  if mkdir -p /usr/local/bin 2>/dev/null && [ -w /usr/local/bin ]; then echo /usr/local/bin; else echo /opt/bin; fi
}

# relabel PATH...: a new file takes the SELinux label of its folder, whatever the policy says of its name.
relabel() { ! has_selinux || ! command -v restorecon >/dev/null || restorecon "$@"; }

holds() { [ -f "$1" ] && [ "$(cat "$1")" = "$2" ]; }

# put_text PATH MODE TEXT
put_text() {
  if holds "$1" "$3"; then return; fi
  echo "writing $1"
  mkdir -p "${1%/*}"
  (umask 077 && printf '%s\n' "$3" >"$1.new")
  chmod "$2" "$1.new"
  sync --data "$1.new"
  mv -f "$1.new" "$1"
  relabel "${1%/*}" "$1"
}

# put_program NAME FILE [FOLDER]: a copy, because a move would keep the SELinux label of /var/lib.
put_program() {
  bin=${3:-$(bin_folder)}
  echo "writing $bin/$1"
  # Not `install -D`: that of uutils 0.8 replaces a linked folder by an empty one.
  mkdir -p "$bin"
  install -m 755 "$2" "$bin/.$1.new"
  sync --data "$bin/.$1.new"
  mv -f "$bin/.$1.new" "$bin/$1"
  relabel "$bin" "$bin/$1"
}

# install_program NAME SHA256 ARGUMENT...: the arguments make it print its version, which proves that it runs here.
install_program() {
  name=$1
  put_program "$name" "$FILES/$2"
  rm "$FILES/$2"
  shift 2
  "$(bin_folder)/$name" "$@"
}

install_containerd() {
  mkdir -p "$FILES/containerd"
  tar -C "$FILES/containerd" --no-same-owner -xzf "$FILES/$1"
  for name in containerd-shim-runc-v2 ctr containerd; do put_program "$name" "$FILES/containerd/bin/$name"; done
  rm -r "$FILES/containerd" "${FILES:?}/$1"
  "$(bin_folder)/containerd" --version
  restart_later
}

# add_plugins FROM TO: those that a CNI has put there stay. loopback comes last, because the survey takes it for all.
add_plugins() {
  for file in "$1"/*; do [ "${file##*/}" = loopback ] || add_plugin "$file" "$2"; done
  add_plugin "$1/loopback" "$2"
}

add_plugin() {
  [ ! -f "$1" ] || [ -e "$2/${1##*/}" ] || [ "$(head -c 4 "$1" | tail -c 3)" != ELF ] || put_program "${1##*/}" "$1" "$2"
}

install_cni_plugins() {
  mkdir -p "$FILES/cni-plugins"
  tar -C "$FILES/cni-plugins" --no-same-owner -xzf "$FILES/$1"
  add_plugins "$FILES/cni-plugins" "$(cni_folder)"
  rm -r "$FILES/cni-plugins" "${FILES:?}/$1"
}

# set_up_unit NAME TEXT new|kept: a unit that the host has stays, and is only pointed at a new program.
set_up_unit() {
  program=$(unit_program "$1")
  if [ -z "$program" ]; then
    folder=$(dirname "$(command -v "$1")")
    put_text "/etc/systemd/system/$1.service" 644 "$(printf %s "$2" | sed "s|@BIN@|$folder|g")"
  elif [ "$3" = new ] && [ "$program" != "$(bin_folder)/$1" ]; then
    [ "${program##*/}" = "$1" ] || fail "$1.service runs $program, which is not $1 itself; install $1 by hand"
    arguments=$(systemctl cat "$1.service" | awk '
      sub(/\\$/, "") { line = line $0; next }
      { line = line $0; if (sub(/^ExecStart=[^ ]+/, "", line)) last = line; line = "" }
      END { print last }')
    put_text "/etc/systemd/system/$1.service.d/99-rudderpost.conf" 644 \
      "$(printf '[Service]\nExecStart=\nExecStart=%s%s' "$(bin_folder)/$1" "$arguments")"
  fi
  # Without it a worker's kubelet logs an error every second.
  [ "$1" != kubelet ] || mkdir -p /etc/kubernetes/manifests
  systemctl daemon-reload
  systemctl --quiet is-enabled "$1.service" || systemctl --quiet enable "$1.service"
}

# check_versions VERSION
check_versions() {
  kubelet=$(unit_program kubelet)
  case ${kubelet##*/} in kubelet) ;; *) kubelet=kubelet ;; esac
  for found in "kubeadm $(version_of kubeadm version --output short)" "kubelet $(version_of "$kubelet" --version)"; do
    version=${found#* }
    [ "${version%%+*}" = "${1%%+*}" ] || fail "${found%% *} says that it is v$version, not v$1; check the artifact source"
  done
  rm -rf --one-file-system "$FILES"
}
