# shellcheck shell=sh
# Keeps a claim's rules in the host's firewall. A rule is a line "KIND PROTOCOL PORTS SOURCE DESTINATION", with "-" for
# any. KIND is input, forward, or published for what is forwarded after its address was translated.
#
# In $FIREWALL, `firewalld` and `ufw` list the rules that may have been given to each. `applied` is written last.

api_server_port() {
  {
    sed -n 's/^ *- --secure-port=//p' /etc/kubernetes/manifests/kube-apiserver.yaml || true
    sed -n 's/^ *bindPort: *//p' /run/kubeadm/kubeadm*.yaml || true
    echo 6443
  } 2>/dev/null | grep -xE '[1-9][0-9]*' | head -n 1
}

record_rules() { cat >"$FIREWALL/$1.new" && sync --data "$FIREWALL/$1.new" && mv "$FIREWALL/$1.new" "$FIREWALL/$1"; }

# open_ports RULES: without a firewall it only notes that one which starts later is to get them.
open_ports() {
  mkdir -p "$FIREWALL"
  active=$(active_firewall)
  if [ -n "$active" ]; then
    echo "opening the cluster's ports in $active"
    given=$FIREWALL/$active
    printf %s "$1" | sed "s/^input tcp api /input tcp $(api_server_port) /" >"$FIREWALL/wanted"
    touch "$given"
    sort -u "$given" "$FIREWALL/wanted" | record_rules "$active"
    "${active}_add" <"$FIREWALL/wanted"
    grep -vxFf "$FIREWALL/wanted" "$given" >"$FIREWALL/stale" || true
    "${active}_remove" <"$FIREWALL/stale"
    record_rules "$active" <"$FIREWALL/wanted"
  fi
  printf '%s\n%s' "$active" "$1" | record_rules applied
  echo 'format 1' | record_rules format
}

close_ports() {
  [ ! -e "$FIREWALL/format" ] || grep -qx 'format 1' "$FIREWALL/format" ||
    fail "$FIREWALL is in a format that this version cannot read"
  [ ! -s "$FIREWALL/firewalld" ] || firewalld_close <"$FIREWALL/firewalld"
  [ ! -s "$FIREWALL/ufw" ] || ! command -v ufw >/dev/null || ufw_remove <"$FIREWALL/ufw"
  rm -rf "$FIREWALL"
}
