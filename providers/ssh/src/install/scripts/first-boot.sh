#!/bin/sh -e
# Gives a copy of a prepared disk host keys and a name of its own. It runs once.
ssh-keygen -A

image=$(cat /etc/rudderpost/image-hostname)
# Whoever made the copy may have named it already.
if [ "$(uname -n)" = "$image" ]; then
  name=$(printf %.50s "${image%%.*}")-$(cut -c1-8 /etc/machine-id)
  echo "$name" >/etc/hostname
  hostname "$name" 2>/dev/null || echo "$name" >/proc/sys/kernel/hostname
  hosts=$(awk -v image="$image" '$1 == "127.0.0.1" || $1 == "::1" || /^#/ || ($2 != image && $3 != image)' /etc/hosts)
  printf '%s\n127.0.1.1 %s\n' "$hosts" "$name" >/etc/hosts
fi

rm /etc/rudderpost/image-hostname
sync --data /etc/hostname /etc/hosts /etc/ssh/ssh_host_* /etc/rudderpost
