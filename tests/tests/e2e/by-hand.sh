#!/bin/bash
# The steps with which an operator makes a cluster without Rudderpost, and changes it afterwards. Each runs on one host.
set -euo pipefail

# virtual_ip ADDRESS PRIORITY
virtual_ip() {
  cat >/etc/keepalived/keepalived.conf <<END
global_defs {
  script_user root
}
vrrp_script api {
  script "/usr/bin/curl -fsk --max-time 2 https://127.0.0.1:6443/readyz"
  interval 1
  timeout 3
  fall 3
  weight 50
}
vrrp_instance theirs {
  interface eth0
  virtual_router_id 77
  priority $2
  virtual_ipaddress {
    $1/32
  }
  track_script {
    api
  }
}
END
  systemctl enable --now keepalived
}

# The kubelet as a held package, in place of the lab's link.
held_package() {
  local root=/run/kubelet-package
  install -D "$(readlink -f /usr/bin/kubelet)" "$root/usr/bin/kubelet"
  mkdir "$root/DEBIAN"
  printf 'Package: kubelet\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: kubelet\n' >"$root/DEBIAN/control"
  dpkg-deb -Znone --build "$root" "$root.deb"
  rm /usr/bin/kubelet
  dpkg --install "$root.deb"
  apt-mark hold kubelet
  rm -r "$root" "$root.deb"
}

# The files that the edited API server reads.
settings() {
  mkdir -p /etc/kubernetes/enc /var/log/audit-of-kubernetes
  install -m 600 /dev/stdin /etc/kubernetes/enc/keys.yaml <<END
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - aescbc: {keys: [{name: first, secret: $1}]}
      - identity: {}
END
  printf 'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n  - {level: Metadata, resources: [{resources: [secrets]}]}\n' \
    >/etc/kubernetes/enc/audit.yaml
}

# edit_api_server FLAG: as people write YAML, which is not how kubeadm does.
edit_api_server() {
  sed -e "/^    - kube-apiserver$/a\\
    # Added by hand\\
    - \"--encryption-provider-config=/etc/kubernetes/enc/keys.yaml\"\\
    - --audit-policy-file=/etc/kubernetes/enc/audit.yaml\\
    - --audit-log-path=/var/log/audit-of-kubernetes/audit.log\\
    - $1" -e '/^    volumeMounts:$/a\
    - name: enc\
      mountPath: /etc/kubernetes/enc\
      readOnly: true\
    - {name: audit, mountPath: /var/log/audit-of-kubernetes, readOnly: false}' -e '/^  volumes:$/a\
  - name: enc\
    hostPath: {path: /etc/kubernetes/enc, type: DirectoryOrCreate}\
  - {name: audit, hostPath: {path: /var/log/audit-of-kubernetes}}' -e 's/^        cpu: 250m$/        cpu: 123m/' \
    /etc/kubernetes/manifests/kube-apiserver.yaml >/etc/kubernetes/edited
  chmod 600 /etc/kubernetes/edited
  mv /etc/kubernetes/edited /etc/kubernetes/manifests/kube-apiserver.yaml
}

# Puts the programs where Kubespray's downloads would, and prints the checksum of etcd's archive.
kubespray_files() {
  local arch program etcd
  arch=$(dpkg --print-architecture)
  etcd=etcd-v3.5.16-linux-$arch
  mkdir -p "/tmp/releases/$etcd"
  # Kubespray makes these under the tag that the test skips.
  mkdir -p /etc/kubernetes/{manifests,ssl} /usr/local/bin/kubernetes-scripts /usr/libexec/kubernetes/kubelet-plugins/volume/exec
  for program in kubeadm kubectl kubelet; do cp "/usr/bin/$program" "/tmp/releases/$program-1.33.4-$arch"; done
  cp /usr/bin/kubeadm /usr/local/bin/
  cp /usr/bin/{etcd,etcdctl,etcdutl} "/tmp/releases/$etcd/"
  tar -C /tmp/releases --sort=name --mtime=@0 -c "$etcd" | gzip -1n >/tmp/releases/etcd.tar.gz
  sha256sum </tmp/releases/etcd.tar.gz | cut -d' ' -f1
}

# What must not change while a host is adopted: its containers, its daemons and its files.
fingerprint() {
  ctr -n k8s.io tasks list | sort
  systemctl show --property=MainPID kubelet containerd keepalived etcd
  find /etc /usr/local /opt/cni /root /var/lib/kubelet/{config.yaml,kubeadm-flags.env,pki} -xdev ! -type d -printf '%p %m %T@ %s\n' \
    2>/dev/null | sort || true
}

"$@"
