    files:
      - path: /etc/kubernetes/manifests/kube-vip.yaml
        permissions: "0600"
        content: |
          apiVersion: v1
          kind: Pod
          metadata:
            name: kube-vip
            namespace: kube-system
          spec:
            hostNetwork: true
            # It talks to the API server on its own host, under a name that the certificate has.
            hostAliases:
              - ip: 127.0.0.1
                hostnames: [kubernetes]
            containers:
              - name: kube-vip
                image: "${KUBE_VIP_IMAGE:=ghcr.io/kube-vip/kube-vip:v1.2.3}"
                # Its metrics would listen on every address.
                args: [manager, --prometheusHTTPServer=]
                env:
                  - name: address
                    value: "${CONTROL_PLANE_ENDPOINT_HOST}"
                  - name: port
                    value: "${CONTROL_PLANE_ENDPOINT_PORT:=6443}"
                  - name: vip_interface
                    value: "${KUBE_VIP_INTERFACE:=}"
                  - {name: vip_arp, value: "true"}
                  - {name: cp_enable, value: "true"}
                  - {name: cp_namespace, value: kube-system}
                  - {name: vip_leaderelection, value: "true"}
                  - {name: vip_leaseduration, value: "5"}
                  - {name: vip_renewdeadline, value: "3"}
                  - {name: vip_retryperiod, value: "1"}
                securityContext:
                  capabilities:
                    add: [NET_ADMIN, NET_RAW]
                volumeMounts:
                  - {name: kubeconfig, mountPath: /etc/kubernetes/admin.conf, readOnly: true}
            volumes:
              - name: kubeconfig
                hostPath: {path: /etc/kubernetes/admin.conf, type: File}
    # During kubeadm init, admin.conf gets its rights only through the address that kube-vip has yet to take.
    preKubeadmCommands:
      - "test ! -e /run/kubeadm/kubeadm.yaml || sed -i '/hostPath/s/admin.conf/super-admin.conf/' /etc/kubernetes/manifests/kube-vip.yaml"
    postKubeadmCommands:
      - "sed -i '/hostPath/s/super-admin.conf/admin.conf/' /etc/kubernetes/manifests/kube-vip.yaml"
