# shellcheck shell=sh
# The steps that let a control-plane host hold its cluster's virtual IP. Cleaning stops keepalived and puts
# /etc/keepalived back.

# install_keepalived [SHA256]: from the bundle's archive of packages if there is one, and else from the distribution.
install_keepalived() {
  if command -v keepalived >/dev/null; then return; fi
  if [ -n "$1" ]; then install_archive "$1"; else from_distribution keepalived; fi
  command -v keepalived >/dev/null ||
    fail "keepalived cannot be installed. Install it on the host, or add it to the bundle with --keepalived-packages"
}

# require_unused ADDRESS PORT: keepalived would take the address from a running cluster, or from whatever else has it.
require_unused() {
  case $1 in *:*) url="https://[$1]:$2" ;; *) url=https://$1:$2 ;; esac
  ip neighbour flush to "$1" 2>/dev/null || true
  # Only the search for the neighbour counts, which a firewall does not hide.
  if command -v curl >/dev/null; then
    curl --silent --noproxy '*' --max-time 0.5 "$url" >/dev/null 2>&1 || true
  else
    NO_PROXY='*' timeout 1 kubectl --kubeconfig /dev/null --server "$url" --token none get --raw / >/dev/null 2>&1 || true
  fi
  holder=$(ip neighbour show to "$1" nud reachable)
  [ -z "$holder" ] || fail "the virtual IP is in use: $holder. Choose a free address, or remove the address from the server that has it"
}

# hold_virtual_ip ADDRESS PORT ROUTER_ID CHECK_SCRIPT
hold_virtual_ip() {
  command -v keepalived >/dev/null || fail "the SSHCluster's virtualIP needs keepalived, which this host does not have"
  command -v curl >/dev/null || command -v kubectl >/dev/null || fail "the virtual IP's check needs curl or kubectl"
  [ -e "$BASELINE/keepalived.unit" ] || fail "keepalived ran on this host before it was claimed. Stop and disable it"
  route=$(ip -o route get "$1")
  case $route in
    local\ *) fail "the virtual IP $1 is an address of this host already" ;;
    *' via '*) fail "the virtual IP $1 is on none of this host's networks; all control-plane hosts must be on the network of the virtual IP" ;;
  esac
  device=$(echo "$route" | sed -n 's/.* dev \([^ ]*\).*/\1/p')
  # An IPv6 address that is not deprecated would become the source of the host's own traffic, etcd's included.
  case $1 in *:*) address="$1/128 preferred_lft 0" ;; *) address=$1/32 ;; esac

  : >"$BASELINE/keepalived.ours"
  sync --data "$BASELINE"
  if has_selinux; then
    # Red Hat's policy lets only the scripts in this folder connect to the API server.
    check=/usr/libexec/keepalived/rudderpost-api-ready.sh
    lend_until_release "$check" 700 "$4"
  else
    check=/etc/keepalived/api-ready.sh
    put_text "$check" 700 "$4"
  fi
  # A check without a weight keeps a host from holding the address at all, even if no other would. So a former member
  # that comes back from the dead never takes it.
  put_text /etc/keepalived/keepalived.conf 644 "global_defs {
  vrrp_version 3
  enable_script_security
  script_user root
}
vrrp_script api {
  script \"$check $2\"
  interval 1
  timeout 4
  fall 3
  init_fail
}
vrrp_instance kubernetes {
  state BACKUP
  nopreempt
  interface $device
  virtual_router_id $3
  advert_int 0.5
  virtual_ipaddress {
    $address
  }
  track_script {
    api
  }
}"
  systemctl --quiet enable keepalived.service
  bring_up restart keepalived.service || fail "keepalived does not start; see journalctl -u keepalived"
}
