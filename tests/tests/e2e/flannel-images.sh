#!/bin/bash
# Usage: flannel-images.sh PROGRAMS LAB_IMAGES OUTPUT NAME...
# Packs Flannel's programs as an image archive in OUTPUT for each NAME. The shell, cp, iptables and nft are those of the
# lab's kube-proxy image, which has them in its first two layers.
set -euo pipefail
# shellcheck source=hack/lib/oci.sh
source "$(dirname "$0")/../../../hack/lib/oci.sh"
programs=$1 blobs=$2/blobs/sha256 output=$3
manifest=$(jq -r 'first(.manifests[] | select(.annotations[] | contains("/kube-proxy:"))).digest[7:]' "$2/index.json")
count=0
for name in "${@:4}"; do
  root=$output/$((++count))
  mkdir -p "$root"
  for layer in $(jq -r '.layers[:2][].digest[7:]' "$blobs/$manifest"); do tar -C "$root" -xf "$blobs/$layer"; done
  case $name in
    *cni-plugin:*) install "$programs/flannel" "$root/flannel" ;;
    *) install -D -t "$root/opt/bin" "$programs/flanneld" "$programs/install-conf" ;;
  esac
  write_image "$root" "$name" "$(dpkg --print-architecture)" "$root.oci" '{"Env": ["PATH=/usr/sbin:/usr/bin:/bin"]}'
  echo "$root.oci"
done
