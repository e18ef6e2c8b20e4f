#!/bin/sh
# api-ready.sh PORT: succeeds while this host's API server is ready, which it is only with an etcd quorum behind it.
# With a client certificate, since anonymous requests may be switched off.
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin
identity=/etc/kubernetes/pki/apiserver-kubelet-client
if command -v curl >/dev/null; then
  exec curl --silent --fail --insecure --noproxy '*' --max-time 3 --output /dev/null \
    --cert "$identity.crt" --key "$identity.key" "https://localhost:$1/readyz"
fi
exec kubectl --kubeconfig /dev/null --server "https://localhost:$1" --insecure-skip-tls-verify --request-timeout 3s \
  --client-certificate "$identity.crt" --client-key "$identity.key" get --raw /readyz >/dev/null 2>&1
