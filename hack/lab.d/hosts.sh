# shellcheck shell=bash
# Hosts: runc containers that boot systemd on an overlay over the shared image.

select_lab() {
  STATE=$LAB_DIR/labs/$1
  NETNS=rudderpost-$1
}

lab_runc() { runc --root "$STATE/runc" "$@"; }

is_on() { vm_is_on "$1" || [[ $(lab_runc state "host$1" 2>/dev/null | jq -r .status) == running ]]; }

create_key() {
  [[ -e $STATE/id_ed25519 ]] && return
  mkdir -p "$STATE"
  ssh-keygen -q -t ed25519 -N '' -C lab -f "$STATE/id_ed25519"
  chown "${SUDO_UID:-0}" "$STATE/id_ed25519"
}

# power_on N [SYSTEM]: SYSTEM is for a host that has no disk yet.
power_on() {
  local n=$1 disk=$STATE/hosts/$1 devices
  create_key
  create_network
  is_on "$n" && return
  power_off "$n" # clears what a host that shut itself down leaves behind
  if ! has_disk "$n"; then
    if [[ ${2:-} == stock ]]; then create_vm_disks "$n"; else create_disk "$n" "${2:-kubernetes}"; fi
  fi
  if is_vm "$n"; then
    vm_power_on "$n"
    return
  fi
  devices=$(attach_data_disks "$n")
  # shellcheck disable=SC2086
  jq -n --arg disk "$disk" --arg cgroup "$NETNS-host$n" --arg devices "$devices" \
    --arg denied "$(denied_devices $devices)" -f "$LAB_SOURCE/runc-config.jq" >"$disk/config.json"
  unshare --mount "$LAB_SOURCE/create-container" "$disk" "$STATE/runc" "host$n" \
    </dev/null >"$disk/console.log" 2>&1 || die "host $n: $(<"$disk/console.log")"
  add_links "$n" "$(lab_runc state "host$n" | jq .pid)"
  lab_runc start "host$n"
}

power_off() {
  stop_daemons "$STATE/hosts/$1/qemu.pid"
  remove_links "$1"
  [[ ! -d $STATE/runc/host$1 ]] || lab_runc delete --force "host$1"
  detach_data_disks "$1"
}

# console N CMD: run a shell command on host N without its network or sshd, unless it is a virtual machine.
console() {
  if is_vm "$1"; then
    on "$@"
    return
  fi
  lab_runc exec --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin --env HOME=/root "host$1" sh -c "${*:2}"
}

# on N [CMD...]: run CMD on host N.
on() {
  in_lab ssh -F none -i "$STATE/id_ed25519" -o IdentitiesOnly=yes -o BatchMode=yes -o ConnectTimeout=5 \
    -o ServerAliveInterval=5 -o UserKnownHostsFile="$STATE/known_hosts" "root@$(address "$1")" "${@:2}"
}

wait_booted() {
  local deadline=$((SECONDS + 120)) output
  if is_vm "$1"; then
    vm_wait_booted "$1"
    return
  fi
  until output=$(console "$1" systemctl is-active multi-user.target 2>&1 </dev/null); do
    ((SECONDS < deadline)) || die "host $1 did not boot: $output; see $STATE/hosts/$1/console.log"
    sleep 0.3
  done
  # From the console, because a host may make its key while it boots.
  note_key "$1" "$(console "$1" cut -d "' '" -f1,2 /etc/ssh/ssh_host_ed25519_key.pub </dev/null)"
}

# note_key N KEY
note_key() {
  touch "$STATE/known_hosts"
  sed -i "/^$(address "$1") /d" "$STATE/known_hosts"
  echo "$(address "$1") $2" >>"$STATE/known_hosts"
}

boot() {
  power_on "$@"
  wait_booted "$1"
}

# up N SYSTEM
up() {
  local n
  for n in $(seq "$1"); do power_on "$n" "$2"; done
  for n in $(seq "$1"); do wait_booted "$n"; done
}

down() {
  local disk
  for disk in "$STATE"/hosts/*; do [[ ! -d $disk ]] || power_off "${disk##*/}"; done
  remove_network
  rm -rf --one-file-system "$STATE"
}
