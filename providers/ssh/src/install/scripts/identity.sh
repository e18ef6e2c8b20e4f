# shellcheck shell=sh
# main SSH_CONNECTION keep-cloud|no-cloud FIRST_BOOT_SCRIPT UNIT: removes what would make the copies of this disk pass
# for one host.

main() {
  lock
  ! has_marker || refuse "a Machine has claimed this host"
  umask 022
  if [ "$2" = keep-cloud ]; then
    cloud-init clean --logs
    rm -f /etc/cloud/cloud-init.disabled
  else
    [ ! -d /etc/cloud ] || : >/etc/cloud/cloud-init.disabled
    mkdir -p /etc/rudderpost
    printf %s "$3" >/etc/rudderpost/first-boot.sh
    printf %s "$4" >/etc/systemd/system/rudderpost-first-boot.service
    uname -n >/etc/rudderpost/image-hostname
    systemctl --quiet enable rudderpost-first-boot.service
  fi

  systemctl stop containerd.service
  rm -f /var/lib/containerd/io.containerd.grpc.v1.introspection/uuid /etc/ssh/ssh_host_*_key /etc/ssh/ssh_host_*_key.pub \
    /var/lib/systemd/random-seed /var/lib/systemd/credential.secret /var/lib/NetworkManager/secret_key \
    /var/lib/dhcp/*.leases /var/lib/dhcpcd/duid /var/lib/NetworkManager/*.lease
  [ -L /var/lib/dbus/machine-id ] || rm -f /var/lib/dbus/machine-id
  # Empty, not missing: systemd takes a missing one for a new installation, and enables every unit by its presets.
  : >/etc/machine-id
  sync --data /etc/machine-id /etc /etc/ssh
}
