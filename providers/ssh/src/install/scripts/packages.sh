# shellcheck shell=sh
# The steps that install packages of the host's distribution.

# The SSHCluster's proxy, for the package manager alone.
PROXY=

# install_archive SHA256: the packages that a bundle has brought.
install_archive() {
  mkdir -p "$FILES/$1.packages"
  tar -C "$FILES/$1.packages" --no-same-owner -xf "$FILES/$1"
  if command -v dpkg >/dev/null; then
    DEBIAN_FRONTEND=noninteractive dpkg --install --skip-same-version --refuse-downgrade "$FILES/$1.packages"/*.deb
  else
    rpm --upgrade --replacepkgs "$FILES/$1.packages"/*.rpm
  fi
}

# from_distribution PACKAGE...: one at a time, so that one which is not there holds up no other. The caller checks what
# has arrived.
from_distribution() (
  set -a
  eval "$PROXY"
  # Ubuntu's needrestart would restart the host's services, this run among them.
  export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
  manager=$(package_manager)
  [ "$manager" != apt-get ] || timeout 180 apt-get -o Acquire::Retries=0 update || true
  for package; do
    case $manager in
      apt-get) apt-get -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends --no-remove "$package" ;;
      dnf) dnf install --assumeyes --setopt=install_weak_deps=False "$package" ;;
      zypper) zypper --non-interactive install --no-recommends "$package" ;;
    esac || echo "warning: the package $package cannot be installed"
  done
)

# package_of PROGRAM
package_of() {
  case $(package_manager):$1 in
    apt-get:mount | apt-get:losetup) echo mount ;;
    *:mount | *:losetup | *:nsenter) echo util-linux ;;
    dnf:conntrack | zypper:conntrack) echo conntrack-tools ;;
    dnf:iptables) echo iptables-nft ;;
    *:modprobe) echo kmod ;;
    *) echo "$1" ;;
  esac
}

# list_missing_packages CHECKS PROGRAM...
list_missing_packages() {
  checks=$1
  shift
  case $checks in *Programs*)
    for program; do command -v "$program" >/dev/null || package_of "$program"; done
    ;;
  esac
  case $checks in *SELinux*) ! lacks_container_policy || echo container-selinux ;; esac
  case $checks in *KernelModules*) has_bridge_filter || list_module_packages ;; esac
}

# Those of the running kernel. Without its version, a package manager would bring a newer kernel.
list_module_packages() {
  command -v modprobe >/dev/null || { package_of modprobe && return; }
  case $(package_manager) in
    apt-get) echo "linux-modules-extra-$(uname -r)" ;;
    dnf) echo "kernel-modules-extra-$(uname -r)" ;;
  esac
}

# install_packages ARCHIVE_SHA256 CHECKS REQUIRED_PROGRAM...: CHECKS names those that are not waived.
install_packages() {
  archive=$1 checks=$2
  shift 2
  missing=$(list_missing_packages "$checks" iptables "$@" | sort -u)
  [ -n "$missing" ] || return 0
  if [ -n "$archive" ]; then
    install_archive "$archive" || echo "warning: the bundle's packages cannot be installed"
  else
    # shellcheck disable=SC2086
    from_distribution $missing
  fi
  case $checks in *Programs*) ;; *) return 0 ;; esac
  for program; do
    command -v "$program" >/dev/null ||
      fail "kubeadm needs $program. Install $(package_of "$program") on the host, or add it to the bundle with --host-packages"
  done
}
