# shellcheck shell=sh
# The step that replaces the containerd and runc of a host on which they run. Containers keep running meanwhile.

list_runtime_files() {
  for name in containerd containerd-shim-runc-v2 ctr runc; do echo "$(bin_folder)/$name"; done
  printf '%s\n' "$CONFIG" /etc/systemd/system/containerd.service.d/99-rudderpost.conf
}

# What an interrupted attempt has kept is older, and stays.
keep_runtime() {
  [ ! -e "$FORMER_RUNTIME" ] || return 0
  rm -rf "$FORMER_RUNTIME.new"
  (umask 077 && mkdir "$FORMER_RUNTIME.new")
  for file in $(list_runtime_files); do [ ! -e "$file" ] || cp -p "$file" "$FORMER_RUNTIME.new/"; done
  echo 'format 1' >"$FORMER_RUNTIME.new/format"
  ! runs_a_container >/dev/null 2>&1 || : >"$FORMER_RUNTIME.new/ran-a-container"
  sync --data "$FORMER_RUNTIME.new"/* "$FORMER_RUNTIME.new"
  mv "$FORMER_RUNTIME.new" "$FORMER_RUNTIME"
  sync --data "${FORMER_RUNTIME%/*}"
}

restore_runtime() {
  for file in $(list_runtime_files); do
    if [ -e "$FORMER_RUNTIME/${file##*/}" ]; then
      cp -p "$FORMER_RUNTIME/${file##*/}" "$file.new"
      sync --data "$file.new"
      mv -f "$file.new" "$file"
      relabel "$file"
    else
      rm -f "$file"
    fi
  done
  rm -f "$LAST_GOOD"
  restart_and_check_runtime
}

# With -v, Kubernetes' pause program prints its version and ends.
runs_a_container() {
  image=$(dump_config | read_sandbox_image)
  timeout 60 ctr --namespace k8s.io run --rm --null-io --net-host "$image" "rudderpost-check-$(date +%s%N)" /pause -v
}

restart_and_check_runtime() {
  hash -r
  restart_later
  start_containerd
  [ ! -e "$FORMER_RUNTIME/ran-a-container" ] || runs_a_container || fail "containerd cannot start a container"
}

migrate_config() {
  [ -f "$CONFIG" ] || return 0
  case $(version_of containerd --version) in 1.*) return 0 ;; esac
  migrated=$(containerd config migrate 2>/dev/null) || fail "containerd cannot migrate $CONFIG; run: containerd config migrate"
  format=$(printf '%s\n' "$migrated" | grep '^version *=')
  if ! grep -qxF "$format" "$CONFIG"; then
    echo "migrating $CONFIG to $format"
    put_config "$migrated"
    # The new program cannot go back to the former file alone.
    rm -f "$LAST_GOOD"
  fi
}

# switch_runtime CONTAINERD_SHA256 RUNC_SHA256 UNIT
switch_runtime() {
  [ -z "$2" ] || install_program runc "$2" --version
  if [ -n "$1" ]; then
    install_containerd "$1"
    hash -r
    set_up_unit containerd "$3" new
    migrate_config
  fi
  restart_and_check_runtime
}

# replace_runtime CONTAINERD_SHA256 RUNC_SHA256 UNIT STATUS: ends with STATUS if it has failed and been undone.
replace_runtime() {
  keep_runtime
  grep -qx 'format 1' "$FORMER_RUNTIME/format" || fail "$FORMER_RUNTIME is in a format that this version cannot read"
  # Outside any `if` or `||`, which would switch `set -e` off.
  set +e
  (set -e && switch_runtime "$@")
  switched=$?
  set -e
  if [ "$switched" != 0 ]; then
    echo "putting the former runtime back"
    restore_runtime
  fi
  # A part of it must never pass for the whole.
  rm -rf "$FORMER_RUNTIME.new"
  mv "$FORMER_RUNTIME" "$FORMER_RUNTIME.new"
  rm -r "$FORMER_RUNTIME.new"
  [ "$switched" = 0 ] || { echo "The new runtime does not work. The former one runs again." && exit "$4"; }
}
