    # A VM behind the load balancer cannot reach itself through it, so its calls to the endpoint stay at home. The first
    # one needs that during kubeadm init, and the others once they have joined.
    files:
      - path: /usr/local/sbin/local-endpoint
        permissions: "0755"
        content: |
          #!/bin/sh
          sed -n 's|^ *server: https://||p; s|^controlPlaneEndpoint: ||p' /etc/kubernetes/admin.conf /run/kubeadm/kubeadm.yaml 2>/dev/null |
            tr -d "\"'" | head -n 1 | while IFS=: read -r host port; do
            set -- OUTPUT -p tcp -d "$host" --dport "$port" -j REDIRECT --to-ports ${API_SERVER_BIND_PORT:=6443}
            iptables -w -t nat -C "$@" 2>/dev/null || iptables -w -t nat -I "$@"
          done
      - path: /etc/systemd/system/local-endpoint.service
        content: |
          [Unit]
          Description=Lead this host's calls to the cluster's endpoint to its own API server
          Before=kubelet.service
          [Service]
          Type=oneshot
          ExecStart=/usr/local/sbin/local-endpoint
          [Install]
          WantedBy=multi-user.target
    preKubeadmCommands: [systemctl enable local-endpoint.service, /usr/local/sbin/local-endpoint]
    postKubeadmCommands: [/usr/local/sbin/local-endpoint]
