# shellcheck shell=sh
# What any control plane has, and what its administrator does that gives nothing away.
set -e
kubeadm init phase certs all --kubernetes-version v1.33.4 --apiserver-advertise-address 10.77.0.11
kubeadm init phase kubeconfig all --kubernetes-version v1.33.4 --apiserver-advertise-address 10.77.0.11
mkdir -p /root/.kube /opt/local-path-provisioner /var/lib/kubelet/pki
openssl ecparam -name prime256v1 -genkey -noout -out /var/lib/kubelet/pki/kubelet-client-current.pem
cp /etc/kubernetes/admin.conf /root/.kube/config
cp /etc/kubernetes/pki/ca.crt /root/trusted.crt
openssl ecparam -name prime256v1 -genkey -noout -out /root/own.key
base64 -w0 /root/own.key >/root/own.key.base64
tar -czf /root/own.tgz -C /root own.key
