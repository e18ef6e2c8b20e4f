# shellcheck shell=sh
# The steps that set up the kernel and the network for any cluster. They stay when the host is released.

advertised_devices() {
  {
    ip -6 -o route show proto ra | sed -n 's/.* dev \([^ ]*\).*/\1/p'
    ip -6 -o address show dynamic | awk '{ print $2 }'
  } 2>/dev/null | sort -u
}

# set_up_kernel ipv6|ipv4 POD_NETWORK
set_up_kernel() {
  put_text /etc/modules-load.d/rudderpost.conf 644 "$(printf 'overlay\nbr_netfilter')"
  grep -qw overlay /proc/filesystems || modprobe overlay || echo "warning: the kernel has no overlay module"
  if ! [ -d /proc/sys/net/bridge ] && ! modprobe br_netfilter; then
    [ "$2" != Flannel ] ||
      fail "Flannel needs the kernel module br_netfilter. Install the extra modules of kernel $(uname -r)"
    echo "warning: the kernel has no br_netfilter module"
  fi

  settings='net/ipv4/ip_forward=1 net/bridge/bridge-nf-call-iptables=1 net/bridge/bridge-nf-call-ip6tables=1'
  if [ "$1" = ipv6 ] || grep -qs ipv6/conf/all /etc/sysctl.d/90-rudderpost.conf; then
    # A router ignores advertisements, and so would lose the addresses and routes that came from them.
    for device in $(advertised_devices); do
      [ "$(cat "/proc/sys/net/ipv6/conf/$device/accept_ra")" = 0 ] ||
        settings="$settings net/ipv6/conf/$device/accept_ra=2"
    done
    settings="$settings net/ipv6/conf/all/forwarding=1"
  fi
  put_text /etc/sysctl.d/90-rudderpost.conf 644 "$(echo "$settings" | tr ' ' '\n')"
  for setting in $settings; do
    file=/proc/sys/${setting%=*}
    [ ! -e "$file" ] || holds "$file" "${setting#*=}" || echo "${setting#*=}" >"$file"
  done
}

# NetworkManager would otherwise take over a CNI's interfaces, and remove their routes.
spare_cni_interfaces() {
  manages_cni_interfaces || return 0
  devices=$(printf 'interface-name:%s;' 'cali*' 'vxlan*.calico' 'tunl*' 'cilium_*' lxc_health 'flannel*' cni0)
  put_text "$NETWORK_MANAGER_SETTINGS" 644 "$(printf '[keyfile]\nunmanaged-devices+=%s' "${devices%;}")"
  systemctl reload NetworkManager.service
}
