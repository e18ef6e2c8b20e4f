# shellcheck shell=bash
# Builds the file system that every host boots: Debian 13, the Kubernetes programs and rootfs/.

# Prints the folder of a plain Debian 13 with packages.txt installed.
debian_base() {
  local base mirror
  base=$LAB_DIR/debian/$(sha256sum <"$LAB_SOURCE/image/packages.txt" | cut -c1-12)
  if [[ ! -d $base ]]; then
    log "bootstrapping Debian 13"
    need_packages mmdebstrap debian-archive-keyring
    mirror=$(debian_mirror)
    rm -rf --one-file-system "$LAB_DIR/debian"
    mkdir -m 711 "$LAB_DIR/debian"
    unshare --mount mmdebstrap --quiet --mode=root --variant=apt \
      --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
      --include="$(paste -sd, "$LAB_SOURCE/image/packages.txt")" trixie "$base.new" ${mirror:+"$mirror"} >&2
    mv "$base.new" "$base"
    chmod 700 "$LAB_DIR/debian"
  fi
  echo "$base"
}

systemctl_in_image() { unshare --root="$IMAGE/rootfs" --pid --fork --mount-proc systemctl --quiet "$@"; }

build_rootfs() {
  local root=$IMAGE/rootfs base version program unit
  base=$(debian_base)
  cp -a "$base" "$root"
  rm -f "$root"/etc/ssh/ssh_host_* "$root"/etc/{machine-id,resolv.conf,apt/sources.list} "$root/var/lib/dbus/machine-id"
  tar -C "$LAB_SOURCE/image/rootfs" --owner=0 --group=0 --mode=u=rwX,go=rX -c . | tar -C "$root" -x

  for version in "${KUBERNETES_VERSIONS[@]}"; do
    for program in kubeadm kubelet kubectl; do
      install -D "$(tool "$program" "$version")" "$root/opt/kubernetes/$version/$program"
    done
  done
  chroot "$root" /usr/local/sbin/use-kubernetes "${KUBERNETES_VERSIONS[0]}"

  systemctl_in_image enable kubelet containerd ssh
  systemctl_in_image disable etcd keepalived
  # These would change the shared kernel, or only cost time.
  systemctl_in_image mask systemd-{sysctl,binfmt,modules-load,pstore,random-seed}.service \
    proc-sys-fs-binfmt_misc.automount sys-kernel-{config,debug,tracing}.mount sys-fs-fuse-connections.mount \
    dev-hugepages.mount systemd-journald-audit.socket getty.target timers.target
  for unit in "$root"/usr/lib/systemd/system/cloud-*.{service,socket,target}; do
    systemctl_in_image mask "${unit##*/}"
  done
  rm "$root/usr/lib/systemd/system-generators/cloud-init-generator"
}
