# shellcheck shell=bash
# Builds the file systems that hosts boot. Each is Debian with common/; "kubernetes" also has the Kubernetes programs
# and kubernetes/.

# debian_base SUITE LIST...: prints the folder of a plain Debian with the packages of these lists. Of "unpack:NAME" it
# has only the files. That is for firewalld, which conflicts with cloud-init over units that the lab never starts.
debian_base() {
  local suite=$1 packages base mirror name hooks=()
  packages=$(cd "$LAB_SOURCE/image" && cat "${@:2}" | paste -sd,)
  base=$LAB_DIR/debian/$suite-$(sha256sum <<<"$packages" | cut -c1-12)
  if [[ ! -d $base ]]; then
    log "bootstrapping Debian $suite"
    need_packages mmdebstrap debian-archive-keyring
    mirror=$(debian_mirror)
    rm -rf --one-file-system "$base.new"
    install -d -m 711 "$LAB_DIR/debian"
    while read -r name; do
      hooks+=("--chrooted-customize-hook=cd /tmp && apt-get -qq download $name && dpkg-deb -x ./*.deb / && rm ./*.deb")
    done < <(grep -oP 'unpack:\K[^,]+' <<<"$packages")
    unshare --mount mmdebstrap --quiet --mode=root --variant=apt "${hooks[@]}" \
      --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
      --include="$(sed -E 's/,unpack:[^,]+//g' <<<"$packages")" "$suite" "$base.new" ${mirror:+"$mirror"} >&2
    mv "$base.new" "$base"
    chmod 700 "$LAB_DIR/debian"
  fi
  echo "$base"
}

# systemctl_in SYSTEM ARG...
systemctl_in() { unshare --root="$IMAGE/$1" --pid --fork --mount-proc systemctl --quiet "${@:2}"; }

# add_files SYSTEM FOLDER
add_files() { tar -C "$LAB_SOURCE/image/$2" --owner=0 --group=0 --mode=u=rwX,go=rX -c . | tar -C "$IMAGE/$1" -x; }

# build_system SYSTEM SUITE [LIST]
build_system() {
  local root=$IMAGE/$1 base
  base=$(debian_base "$2" common-packages.txt "${@:3}")
  cp -a "$base" "$root"
  rm -f "$root"/etc/ssh/ssh_host_* "$root"/etc/{machine-id,resolv.conf,apt/sources.list} "$root/var/lib/dbus/machine-id"
  add_files "$1" common
  systemctl_in "$1" enable ssh
  # These would change the shared kernel, or only cost time.
  systemctl_in "$1" mask systemd-{sysctl,binfmt,modules-load,pstore,random-seed}.service \
    proc-sys-fs-binfmt_misc.automount sys-kernel-{config,debug,tracing}.mount sys-fs-fuse-connections.mount \
    dev-hugepages.mount systemd-journald-audit.socket getty.target timers.target
}

# Few tests need it, so it is built when it is first asked for. Nothing in it is configured or started.
build_openstack() (
  exec {lock}>"$LAB_DIR/build.lock"
  flock "$lock"
  [[ ! -e $IMAGE/openstack.built ]] || return 0
  rm -rf --one-file-system "$IMAGE/openstack"
  build_system openstack bookworm openstack-packages.txt
  systemctl_in openstack disable keystone mariadb rabbitmq-server epmd.socket epmd
  touch "$IMAGE/openstack.built"
)

build_systems() {
  local root=$IMAGE/kubernetes version program unit
  build_system debian12 bookworm
  build_system debian13 trixie
  build_system kubernetes trixie kubernetes-packages.txt
  add_files kubernetes kubernetes

  for version in "${KUBERNETES_VERSIONS[@]}"; do
    for program in kubeadm kubelet kubectl; do
      install -D "$(tool "$program" "$version")" "$root/opt/kubernetes/$version/$program"
    done
  done
  chroot "$root" /usr/local/sbin/use-kubernetes "${KUBERNETES_VERSIONS[0]}"

  # As firewalld's installation would.
  ln -s org.fedoraproject.FirewallD1.server.policy.choice "$root/usr/share/polkit-1/actions/org.fedoraproject.FirewallD1.policy"
  systemctl_in kubernetes enable kubelet containerd
  systemctl_in kubernetes disable etcd firewalld ufw keepalived chrony e2scrub_reap
  for unit in "$root"/usr/lib/systemd/system/cloud-*.{service,socket,target}; do
    systemctl_in kubernetes mask "${unit##*/}"
  done
  rm "$root/usr/lib/systemd/system-generators/cloud-init-generator"
}
