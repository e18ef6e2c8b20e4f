# Kubespray's variables for the lab. All else is at its default, including etcd as a systemd unit and the workers' nginx.
kube_version: 1.33.4
kube_encrypt_secret_data: true
kubernetes_audit: true

# The hosts have containerd, and get their files and images from the test.
deploy_container_engine: false
skip_downloads: true
etcd_version: 3.5.16
etcd_download_url: file:///tmp/releases/etcd.tar.gz
nginx_image_repo: lab.invalid/nginx
nginx_image_tag: "1"
coredns_version: 1.12.0
enable_dns_autoscaler: false
enable_nodelocaldns: false

# The lab has a Pod network of its own and no name server, and its hosts share a kernel.
kube_network_plugin: none
kube_pods_subnet: 10.244.0.0/16
kube_proxy_mode: iptables
resolvconf_mode: none
upstream_dns_servers: [10.77.0.1]
kubelet_fail_swap_on: false
kubelet_swap_behavior: NoSwap
kubelet_protect_kernel_defaults: false
kubelet_custom_flags: [--config-dir=/etc/kubelet.conf.d]
ping_access_ip: false
