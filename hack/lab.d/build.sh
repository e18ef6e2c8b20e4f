# shellcheck shell=bash
# The image cache, which all labs share. An image is named after the files that it is made from,
# so checkouts that differ do not disturb each other.

# shellcheck source=hack/lab.d/image/host.sh
source "$LAB_SOURCE/image/host.sh"
# shellcheck source=hack/lab.d/image/containers.sh
source "$LAB_SOURCE/image/containers.sh"

IMAGE=$LAB_DIR/images/$(cd "$LAB_SOURCE" &&
  find image ../lib/versions.sh -type f -exec sha256sum {} + | LC_ALL=C sort | sha256sum | cut -c1-12)

is_built() { [[ -e $IMAGE/built ]]; }

# tool NAME VERSION: the path of a program from hack/tools.
tool() { echo "$LAB_TOOLS/$1/$2/linux-$(dpkg --print-architecture)/$1"; }

# Those of the last day stay, for whoever switches between two checkouts.
remove_unused_images() {
  local image
  for image in "$LAB_DIR"/images/*; do
    [[ $(find "$image" -maxdepth 0 -mtime 0) ]] || grep -qsxF "$image" "$LAB_DIR"/labs/*/hosts/*/image ||
      rm -rf --one-file-system "$image"
  done
}

build() (
  # Docker brings a runc of its own, in a package that conflicts with this one.
  command -v runc >/dev/null || need_packages runc
  need_packages iproute2 nftables jq openssh-client procps
  is_built && return
  mkdir -p "$LAB_DIR"
  exec {lock}>"$LAB_DIR/build.lock"
  flock "$lock"
  is_built && return
  [[ $(stat -f -c %T "$LAB_DIR") != overlayfs ]] || die "$LAB_DIR is on overlayfs; set LAB_DIR to a folder on a disk"

  LAB_TOOLS=${LAB_TOOLS:-$("$REPO/hack/tools")}
  rm -rf --one-file-system "$IMAGE"
  # Closed to other users, because it holds set-user-ID programs that are never updated.
  install -d -m 700 "$IMAGE"
  build_systems
  log "assembling container images"
  build_image_store {lock}>&-
  touch "$IMAGE/built"
  remove_unused_images
  log "built the host image"
)

# build_with SYSTEM
build_with() {
  build
  [[ $1 != openstack ]] || build_openstack
  [[ $1 != stock ]] || build_vm
}
