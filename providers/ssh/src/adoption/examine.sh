# shellcheck shell=sh
# main SSH_CONNECTION: reports the Kubernetes that runs on the host, whoever has set it up. Changes nothing.

say_distribution() {
  for entry in k3s:/var/lib/rancher/k3s/agent RKE2:/var/lib/rancher/rke2/agent k0s:/var/lib/k0s/kubelet \
    MicroK8s:/var/snap/microk8s/current; do
    [ ! -e "${entry#*:}" ] || say distribution "${entry%%:*}"
  done
}

say_kubelet() {
  pid=$(systemctl show --property=MainPID --value kubelet.service)
  [ "$pid" != 0 ] || return 0
  say kubelet-program "$(unit_program kubelet)"
  say kubelet-unit "$(systemctl show --property=ExecStart --value kubelet.service)"
  tr '\0' '\n' <"/proc/$pid/cmdline" | sed 1d | say_lines kubelet-argument
  say_file kubelet-config "$(tr '\0' '\n' <"/proc/$pid/cmdline" | sed -n 's/^--config=//p; /^--config$/{n;p;}' | tail -n 1)"
}

say_membership() {
  [ -e /etc/kubernetes/kubelet.conf ] || return 0
  field() { sed -n "s/^ *$1: *//p" /etc/kubernetes/kubelet.conf | tr -d "\"'\r" | head -n 1; }
  say server "$(field server)"
  if [ -n "$(field certificate-authority-data)" ]; then
    say authority "$(field certificate-authority-data)"
  else
    say_bytes authority <"$(field certificate-authority)" || true
  fi
}

package_of() {
  dpkg-query --search "$1" 2>/dev/null | sed -n '1s/:.*//p' | grep . ||
    { rpm --query --quiet --file "$1" 2>/dev/null && rpm --query --queryformat '%{NAME}' --file "$1"; } || true
}

main() {
  say_distribution
  [ ! -e "$STATE/claim" ] || say_lines marker <"$STATE/claim"
  say_kubelet
  say_membership
  say kubeadm "$(version_of kubeadm version --output short)"
  say package "$(package_of "$(unit_program kubelet)")"
  command -v kubectl >/dev/null || say lacks-kubectl
  ! command -v etcdctl >/dev/null || say etcdctl
  for file in /etc/kubernetes/manifests/*; do say_file static-pod "$file"; done
  for service in keepalived haproxy nginx; do
    ! systemctl --quiet is-active "$service.service" || say service "$service"
  done
  ! runs_etcd_service || say etcd-service
  if [ -e "$BASELINE/keepalived.ours" ]; then
    sed -n 's/^ *virtual_router_id  *//p' /etc/keepalived/keepalived.conf | say_lines our-router
  fi
  [ ! -e "$BASELINE/installation/format" ] || say our-settings
  [ ! -e "$FIREWALL/format" ] || say our-firewall
  if [ -s /etc/kubernetes/tmp/before-update/format ] || systemctl --quiet is-active "$OPERATION_UNIT"; then
    say unfinished-operation
  fi
}
