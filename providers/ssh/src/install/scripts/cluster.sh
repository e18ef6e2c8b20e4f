# shellcheck shell=sh
# The steps that give a host one cluster's settings. undo.sh takes them back.

KEPT=/var/lib/rudderpost/baseline/installation

entry_of() { printf '%s/%s\n' "$KEPT" "$(printf %s "$1" | sha256sum | cut -c1-16)"; }

# keep PATH: records the file as it is, or that there is none, before it is first changed.
keep() {
  entry=$(entry_of "$1")
  [ ! -e "$entry.path" ] || return 0
  (umask 077 && mkdir -p "$KEPT")
  echo 'format 1' >"$KEPT/format"
  if [ -e "$1" ] || [ -L "$1" ]; then cp -a "$1" "$entry.old"; fi
  printf %s "$1" >"$entry.path"
  find "$KEPT" ! -type l -exec sync --data {} +
}

# lend PATH MODE TEXT
lend() {
  if holds "$1" "$3"; then return; fi
  keep "$1"
  put_text "$@"
  restart_later
}

# lend_until_release PATH MODE TEXT: for a file that an edit of the SSHCluster leaves alone.
lend_until_release() {
  keep "$1"
  : >"$(entry_of "$1").stays"
  put_text "$@"
}

need_containerd() {
  command -v containerd >/dev/null || fail "the SSHCluster has settings for containerd, which this host does not have"
}

# use_proxy ENVIRONMENT: in a file of its own, because anyone may read a unit's Environment.
use_proxy() {
  lend /etc/rudderpost/proxy.env 600 "$1"
  for unit in containerd kubelet; do
    lend "/etc/systemd/system/$unit.service.d/50-rudderpost-proxy.conf" 644 \
      "$(printf '[Service]\nEnvironmentFile=/etc/rudderpost/proxy.env')"
  done
}

# Without a distribution's tool, this is the folder that Go programs such as containerd read whole.
anchor_folder() {
  for folder in /etc/pki/ca-trust/source/anchors /etc/pki/trust/anchors /etc/ca-certificates/trust-source/anchors; do
    [ ! -d "$folder" ] || { echo "$folder" && return; }
  done
  if [ -d /usr/local/share/ca-certificates ]; then echo /usr/local/share/ca-certificates; else echo /etc/ssl/certs; fi
}

# trust CERTIFICATE...
trust() {
  number=0
  for certificate; do
    number=$((number + 1))
    lend "$(anchor_folder)/rudderpost-$number.crt" 644 "$certificate"
  done
  update_trust
}

use_sandbox_image() {
  keep "$CONFIG"
  set_sandbox_image "$1"
}

# use_mirrors REGISTRY HOSTS_TOML
use_mirrors() {
  folder=$(registry_folder)
  [ -n "$folder" ] || ! has_inline_registries ||
    fail "containerd cannot combine these with registry.mirrors or a tls table in $CONFIG; move those to hosts.toml"
  # containerd 2.2 has a list of folders by default, and then reads none of them.
  folder=${folder:-/etc/containerd/certs.d}
  keep "$CONFIG"
  configure "$REGISTRY" config_path "\"$folder\""
  lend "$folder/$1/hosts.toml" 644 "$2"
}

# without_login HOST: a filter for a dump.
without_login() {
  TABLE="registry.configs.$1.auth" awk '
    /^ *\[/ { name = $0; gsub(/[][ "\047]/, "", name); inside = substr(name, length(name) - length(ENVIRON["TABLE"]) + 1) == ENVIRON["TABLE"] }
    !inside'
}

# log_in HOST BASE64: unlike a header in hosts.toml, this also serves registries that hand out tokens.
log_in() {
  keep "$CONFIG"
  dump=$(dump_config)
  case $(version_of containerd --version) in
    1.*) plugin=io.containerd.grpc.v1.cri ;;
    *) plugin=io.containerd.cri.v1.images ;;
  esac
  dump=$(printf '%s\n' "$dump" | without_login "$1")
  put_config "$(printf '%s\n\n[plugins."%s".registry.configs."%s".auth]\n  auth = "%s"' "$dump" "$plugin" "$1" "$2")"
  has_login "$2" || drop_imports
  has_login "$2" || fail "containerd does not take the credentials for $1 from $CONFIG"
}

# The shell compares, so that the secret is no program's argument; containerd's errors would quote it.
has_login() { case $(dump_config 2>/dev/null) in *"$1"*) ;; *) return 1 ;; esac }

# The steps below make room for new settings on a host that serves. Others may have changed $CONFIG since the claim, so
# that is not put back as a whole.

withdraw_files() {
  authorities=
  for entry in "$KEPT"/*.path; do
    if [ ! -s "$entry" ] || [ -e "${entry%.path}.stays" ]; then continue; fi
    [ "$(cat "$entry")" = "$CONFIG" ] || restore_lent_file "$entry"
  done
  [ -z "$authorities" ] || update_trust
  restart_later
}

log_out() {
  dump=$(dump_config)
  put_config "$(printf '%s\n' "$dump" | without_login "$1")"
}

# withdraw_sandbox_image IMAGE_REPOSITORY
withdraw_sandbox_image() {
  former=$(entry_of "$CONFIG").old
  if [ -e "$former" ]; then dump=$(containerd --config "$former" config dump); else dump=$(containerd config default); fi
  image=$(printf '%s\n' "$dump" | read_sandbox_image)
  case $image in registry.k8s.io/pause:*) image=${1:-registry.k8s.io}/${image#*/} ;; esac
  set_sandbox_image "$image"
}
