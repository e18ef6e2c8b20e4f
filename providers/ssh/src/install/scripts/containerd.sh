# shellcheck shell=sh
# The steps that configure containerd.
#
# Before 2.0 an imported file replaces a plugin's whole table, so drop-ins cannot set one key. These steps edit
# containerd's own dump instead, which holds all that the user has set, in one layout for every way of writing it.

RUNC_OPTIONS='runtimes[.]runc[.]options$'
REGISTRY='(cri|images)[.]registry$'
RESTART=/run/rudderpost/restart-containerd
# The configuration as it was when containerd last started.
LAST_GOOD=/var/lib/rudderpost/runs/bootstrap/containerd.toml

restart_later() { : >"$RESTART"; }

# with_setting SECTION KEY TOML_VALUE: a filter for a dump.
with_setting() {
  VALUE=$3 awk -v section="$1" -v key="$2" '
    /^ *\[/ {
      name = $0; gsub(/[][ "\047]/, "", name); inside = name ~ section
      print; if (inside) print substr($0, 1, index($0, "[") - 1) "  " key " = " ENVIRON["VALUE"]
      next
    }
    !(inside && $1 == key)'
}

# configure SECTION KEY TOML_VALUE
configure() {
  wanted=$(printf %s "$3" | tr -d '[]"')
  dump=$(dump_config)
  if [ "$(printf '%s\n' "$dump" | setting "$1" "$2")" = "$wanted" ]; then return; fi
  echo "setting $2 to $wanted"
  put_config "$(printf '%s\n' "$dump" | with_setting "$@")"
  [ "$(dump_config | setting "$1" "$2")" = "$wanted" ] || drop_imports
  [ "$(dump_config | setting "$1" "$2")" = "$wanted" ] || fail "containerd does not take $2 from $CONFIG"
}

# put_config TEXT: for root alone, because a dump holds the passwords of imported files. The first one that was not
# ours is kept beside it, with its comments.
put_config() {
  [ ! -f "$CONFIG" ] || [ -e "$CONFIG.before-rudderpost" ] || grep -q '^# Rewritten by Rudderpost' "$CONFIG" ||
    cp -p "$CONFIG" "$CONFIG.before-rudderpost"
  [ ! -f "$CONFIG" ] || [ -e "$LAST_GOOD" ] || cp -p "$CONFIG" "$LAST_GOOD"
  put_text "$CONFIG" 600 "$(printf '# Rewritten by Rudderpost, which keeps the settings that you make here.\n%s' "$1")"
  restart_later
}

drop_imports() {
  echo "an imported file overrides this setting, so the imported files have been merged into $CONFIG"
  sed -i '/^imports *=/d' "$CONFIG"
}

# Sets the section and key of the sandbox image, which moved in containerd 2.
locate_sandbox() {
  case $(version_of containerd --version) in
    1.*) section='v1[.]cri$' key=sandbox_image ;;
    *) section='[.]pinned_images$' key=sandbox ;;
  esac
}

# From a configuration on standard input.
read_sandbox_image() {
  locate_sandbox </dev/null
  setting "$section" "$key"
}

set_sandbox_image() {
  locate_sandbox
  configure "$section" "$key" "\"$1\""
}

# configure_containerd KUBERNETES_VERSION SANDBOX_IMAGE IMAGE_REPOSITORY: what any cluster needs.
configure_containerd() {
  # It serves this cluster as its owner has set it up, perhaps with another cgroup driver.
  [ ! -e "$BASELINE/adopted" ] || return 0
  # Docker's package comes with the CRI switched off.
  if grep -qsE '^ *disabled_plugins *=.*cri' "$CONFIG"; then
    put_config "$(sed -E '/^ *disabled_plugins *=/s/["'\''][a-z0-9.]*cri["'\''] *,?//' "$CONFIG")"
  fi
  configure "$RUNC_OPTIONS" SystemdCgroup true
  [ "$(cni_folder)" != /usr/lib/cni ] || use_common_cni_folder
  if [ -z "$(registry_folder)" ] && ! has_inline_registries; then
    configure "$REGISTRY" config_path '"/etc/containerd/certs.d"'
  fi

  if [ -n "$2" ]; then set_sandbox_image "$2"; else use_kubeadms_pause_image "$1" "$3"; fi
}

# use_kubeadms_pause_image KUBERNETES_VERSION IMAGE_REPOSITORY: so that the host needs one pause image and not two. An
# image from anywhere else is the owner's choice.
use_kubeadms_pause_image() {
  case $(dump_config | read_sandbox_image) in
    registry.k8s.io/pause:* | k8s.gcr.io/pause:* | "$2"/pause:*) ;;
    *) return 0 ;;
  esac
  image=$(kubeadm config images list --kubernetes-version "v$1" | grep /pause:)
  # The repository is this cluster's, and goes with it.
  if [ -n "$2" ]; then use_sandbox_image "$2/${image##*/}"; else set_sandbox_image "$image"; fi
}

# Debian's containerd looks for plugins in /usr/lib/cni, and CNIs put theirs into /opt/cni/bin.
use_common_cni_folder() {
  add_plugins /usr/lib/cni /opt/cni/bin
  if [ "$(dump_config | setting '[.]cni$' bin_dir)" = /usr/lib/cni ]; then
    configure '[.]cni$' bin_dir '"/opt/cni/bin"'
  else
    configure '[.]cni$' bin_dirs '["/opt/cni/bin"]'
  fi
}

# containerd refuses a folder of registries beside this older way of describing them.
has_inline_registries() { dump_config | grep -qE 'registry[.](mirrors[.]|configs[.].*[.]tls)'; }

registry_folder() { dump_config | setting "$REGISTRY" config_path | cut -d: -f1; }

start_containerd() {
  systemctl daemon-reload
  action=start
  [ ! -e "$RESTART" ] || action=restart
  if ! bring_up "$action" containerd.service || ! serves_cri; then
    journalctl --no-pager --output cat --lines 200 --unit containerd.service | grep -v 'level=info' | tail -n 8
    if [ -e "$LAST_GOOD" ]; then
      echo "putting the former $CONFIG back"
      cp -p "$LAST_GOOD" "$CONFIG"
      bring_up restart containerd.service || true
    fi
    fail "containerd or its CRI plugin does not start"
  fi
  rm -f "$RESTART" "$LAST_GOOD"
}
