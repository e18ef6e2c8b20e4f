# shellcheck shell=bash
# Hosts: runc containers that boot systemd on an overlay over the shared image.

select_lab() {
  STATE=$LAB_DIR/labs/$1
  NETNS=rudderpost-$1
}

lab_runc() { runc --root "$STATE/runc" "$@"; }

is_on() { [[ $(lab_runc state "host$1" 2>/dev/null | jq -r .status) == running ]]; }

create_key() {
  [[ -e $STATE/id_ed25519 ]] && return
  mkdir -p "$STATE"
  ssh-keygen -q -t ed25519 -N '' -C lab -f "$STATE/id_ed25519"
  chown "${SUDO_UID:-0}" "$STATE/id_ed25519"
}

# create_disk N: the files that make host N differ from the image.
create_disk() {
  local n=$1 disk=$STATE/hosts/$1 etc=$STATE/hosts/$1/upper/etc database
  rm -rf --one-file-system "$disk"
  mkdir -p "$disk"/{scratch,root} "$etc/ssh"
  echo "$IMAGE" >"$disk/image"
  # /var is a plain directory, because containerd cannot stack overlays on an overlay.
  cp -a "$IMAGE/rootfs/var" "$disk/var"
  # Hard links for image content, which nothing writes to: hosts share disk and page cache.
  if [[ -d $IMAGE/containerd ]]; then
    cp -al "$IMAGE/containerd" "$disk/var/lib/"
    for database in "$disk"/var/lib/containerd/*/*.db; do
      cp "$database" "$database.new"
      mv "$database.new" "$database"
    done
  fi
  echo "host$n" >"$etc/hostname"
  tr -d - </proc/sys/kernel/random/uuid >"$etc/machine-id"
  printf '127.0.0.1 localhost\n%s host%s\n' "$(address "$n")" "$n" >"$etc/hosts"
  ssh-keygen -q -t ed25519 -N '' -C '' -f "$etc/ssh/ssh_host_ed25519_key"
  echo "$(address "$n") $(cut -d' ' -f1,2 "$etc/ssh/ssh_host_ed25519_key.pub")" >>"$STATE/known_hosts"
  install -D -m 600 "$STATE/id_ed25519.pub" "$disk/upper/root/.ssh/authorized_keys"
  jq -n --arg hostname "host$n" --arg disk "$disk" --arg cgroup "$NETNS-host$n" \
    -f "$LAB_SOURCE/runc-config.jq" >"$disk/config.json"
  # A host's disk has set-user-ID programs, which the machine's other users must not reach.
  chmod 700 "$disk"
}

power_on() {
  local n=$1 disk=$STATE/hosts/$1
  create_key
  create_network
  is_on "$n" && return
  power_off "$n" # clears what a host that shut itself down leaves behind
  [[ -e $disk/config.json ]] || create_disk "$n"
  unshare --mount "$LAB_SOURCE/create-container" "$disk" "$STATE/runc" "host$n" \
    </dev/null >"$disk/console.log" 2>&1 || die "host $n: $(<"$disk/console.log")"
  add_link "$n" "$(lab_runc state "host$n" | jq .pid)"
  lab_runc start "host$n"
}

power_off() {
  remove_link "$1"
  [[ ! -d $STATE/runc/host$1 ]] || lab_runc delete --force "host$1"
}

# on N [CMD...]: run CMD on host N.
on() {
  in_lab ssh -F none -i "$STATE/id_ed25519" -o IdentitiesOnly=yes -o BatchMode=yes -o ConnectTimeout=5 \
    -o ServerAliveInterval=5 -o UserKnownHostsFile="$STATE/known_hosts" "root@$(address "$1")" "${@:2}"
}

wait_booted() {
  local deadline=$((SECONDS + 120)) output
  until output=$(on "$1" systemctl is-active multi-user.target 2>&1 </dev/null); do
    ((SECONDS < deadline)) || die "host $1 did not boot: $output; see $STATE/hosts/$1/console.log"
    sleep 0.3
  done
}

up() {
  local n
  for n in $(seq "$1"); do power_on "$n"; done
  for n in $(seq "$1"); do wait_booted "$n"; done
}

down() {
  local container
  for container in "$STATE"/runc/host*; do [[ ! -d $container ]] || power_off "${container##*/host}"; done
  remove_network
  rm -rf --one-file-system "$STATE"
}
