# shellcheck shell=sh
# The steps that make the host's swap and the kubelet agree.

# It says that swap.target was not masked by the host's owner.
MASKED_SWAP=/etc/systemd/system/swap.target.masked-by-rudderpost

turn_swap_off() {
  [ -s "$BASELINE/swap" ] || return 0
  echo "turning swap off for good"
  swapoff --all || fail "swap cannot be turned off. Free some memory, or set swap in the SSHMachineTemplate"
  if [ -e /etc/fstab ]; then
    sed --follow-symlinks -i -E 's/^\s*[^#[:space:]]\S*\s+\S+\s+swap(\s|$)/# Turned off by Rudderpost: &/' /etc/fstab
    sync --data /etc/fstab /etc
  fi
  # systemd finds swap partitions and zram devices without /etc/fstab.
  [ -L /etc/systemd/system/swap.target ] || : >"$MASKED_SWAP"
  systemctl --quiet mask swap.target
  for unit in zramswap zram-config dphys-swapfile; do
    ! systemctl --quiet is-enabled "$unit.service" 2>/dev/null || systemctl --quiet disable "$unit.service"
  done
  # A cloud's agent, for one, may turn it on again.
  lend_until_release /etc/systemd/system/kubelet.service.d/50-rudderpost-swap.conf 644 \
    "$(printf '[Service]\nExecStartPre=-%s --all' "$(command -v swapoff)")"
}

# Sets $folder to the kubelet's folder of drop-ins, and gives it one if it has none.
find_kubelet_drop_ins() {
  unit=$(systemctl cat kubelet.service)
  files=$(printf '%s\n' "$unit" | sed -nE 's#^EnvironmentFile=-?(/etc/(default|sysconfig)/kubelet)$#\1#p')
  # shellcheck disable=SC2086
  folder=$(printf '%s\n' "$unit" | cat - $files 2>/dev/null | sed -nE "s/^[^#]*--config-dir[= ]([^ \"']+).*/\\1/p" | tail -n 1)
  [ -z "$folder" ] || return 0
  [ -n "$files" ] || fail "kubelet.service reads neither /etc/default/kubelet nor /etc/sysconfig/kubelet. Give it a --config-dir"
  # The last file that exists wins.
  chosen=
  for file in $files; do [ -n "$chosen" ] && [ ! -e "$file" ] || chosen=$file; done
  folder=/etc/kubelet.conf.d
  mkdir -p "$folder"
  arguments=$(sed -nE "s/^KUBELET_EXTRA_ARGS=[\"']?(.*[^\"'])?[\"']?\$/\\1/p" "$chosen" 2>/dev/null | tail -n 1)
  put_text "$chosen" 644 "$(
    [ ! -e "$chosen" ] || awk '!/^KUBELET_EXTRA_ARGS=/' "$chosen"
    echo "KUBELET_EXTRA_ARGS=--config-dir=$folder $arguments"
  )"
}

# allow_swap NoSwap|LimitedSwap
allow_swap() {
  [ "$1" = NoSwap ] || [ -e /sys/fs/cgroup/cgroup.controllers ] ||
    fail "LimitedSwap needs cgroup v2. Boot with systemd.unified_cgroup_hierarchy=1"
  if [ -e "$MASKED_SWAP" ]; then
    echo "warning: an earlier Machine turned swap off. To have swap, restore its lines in /etc/fstab"
    systemctl --quiet unmask swap.target
    rm "$MASKED_SWAP"
  fi
  find_kubelet_drop_ins
  lend_until_release "$folder/90-rudderpost-swap.conf" 644 "apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
failSwapOn: false
memorySwap: {swapBehavior: $1}"
}
