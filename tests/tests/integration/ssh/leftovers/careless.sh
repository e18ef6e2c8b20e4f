# shellcheck shell=sh
# Volume data and copies of credentials, after ordinary.sh.
set -e
cd /etc/kubernetes
sed -i 's/10.77.0.11/localhost/' /root/.kube/config
mkdir -p '/srv/a b' /opt/local-path-provisioner/pvc-1 /srv/named /srv/mounted /home/ops
cp pki/ca.key '/srv/a b/renamed'
printf 'data:\n  tls.key: %s\n' "$(base64 -w0 /var/lib/kubelet/pki/kubelet-client-current.pem)" >/tmp/secret.yaml
sed '/client-certificate-data/d; s/client-key-data:.*/token: another-login/' admin.conf >/home/ops/with-token
tar -czf /root/backup.tgz pki
echo secret >/etc/from-a-secret
for folder in /opt/local-path-provisioner/pvc-1 /srv/named /srv/mounted /srv/shared /srv/disk; do
  echo data >"$folder/rows"
done
volume=/var/lib/kubelet/pods/1/volumes/kubernetes.io~local-volume/pv
mkdir -p "$volume"
mount --bind /srv/mounted "$volume"
