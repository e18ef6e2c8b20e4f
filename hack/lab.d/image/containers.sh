# shellcheck shell=bash
# Assembles the container images that kubeadm asks for, from programs at hand: the lab pulls nothing.
# Files gather in $LAYER, and finished blobs in the OCI layout $OCI.

# blob FILE MEDIA_TYPE: move FILE into the OCI layout and print its descriptor.
blob() {
  local sum size
  sum=$(sha256sum "$1" | cut -d' ' -f1)
  size=$(stat -c%s "$1")
  mv "$1" "$OCI/blobs/sha256/$sum"
  echo "{\"mediaType\":\"application/vnd.oci.image.$2\",\"digest\":\"sha256:$sum\",\"size\":$size}"
}

# layer: pack and empty $LAYER; print the layer's descriptor.
layer() {
  tar -C "$LAYER" --sort=name --mtime=@0 -cf "$LAYER.tar" .
  rm -rf "$LAYER"
  mkdir "$LAYER"
  blob "$LAYER.tar" layer.v1.tar
}

# stage_debian PATH...: stage files of the host image with the libraries that they load.
stage_debian() {
  local file libraries
  mapfile -t libraries < <(chroot "$IMAGE/kubernetes" ldd "$@" 2>/dev/null | awk '/^\t/' | grep -o '/[^ ]*' | sort -u)
  for file in "$@" "${libraries[@]}"; do
    mkdir -p "$LAYER${file%/*}"
    cp -L "$IMAGE/kubernetes$file" "$LAYER$file"
  done
}

# stage_wrapper PATH: stage the script of that name from wrappers/.
stage_wrapper() { install -D "$LAB_SOURCE/image/wrappers/${1##*/}" "$LAYER$1"; }

# image NAME ENTRYPOINT LAYER...: add an image to the OCI layout.
image() {
  local name=$1 entrypoint=$2 layers config
  layers=$(jq -s . <<<"${*:3}")
  jq --arg arch "$(dpkg --print-architecture)" --arg entrypoint "$entrypoint" '{architecture: $arch, os: "linux",
    config: {Entrypoint: [$entrypoint], Env: ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"]},
    rootfs: {type: "layers", diff_ids: map(.digest)}}' <<<"$layers" >"$LAYER.json"
  config=$(blob "$LAYER.json" config.v1+json)
  jq --argjson config "$config" '{schemaVersion: 2, mediaType: "application/vnd.oci.image.manifest.v1+json",
    config: $config, layers: .}' <<<"$layers" >"$LAYER.json"
  blob "$LAYER.json" manifest.v1+json |
    jq --arg name "$name" '.annotations = {"io.containerd.image.name": $name}' >>"$OCI/manifests"
}

# stage_own FOLDER NAME...: stage programs from FOLDER in /usr/local/bin.
stage_own() { (cd "$1" && install -D -t "$LAYER/usr/local/bin" "${@:2}"); }

# assemble_images PROGRAMS: without that folder, etcd and CoreDNS are older ones that stand in for every version.
assemble_images() {
  local base pause netfilter etcd etcd36 coredns version names name program extensions
  mkdir -p "$OCI/blobs/sha256" "$LAYER/bin"

  stage_debian /usr/bin/busybox /usr/bin/getent # getent brings glibc
  for name in $(chroot "$IMAGE/kubernetes" busybox --list); do ln -s /usr/bin/busybox "$LAYER/bin/$name"; done
  mkdir -m 1777 "$LAYER/tmp"
  base=$(layer)
  image lab.invalid/busybox:1 /bin/sh "$base"

  stage_debian /usr/bin/catatonit
  stage_wrapper /pause
  pause=$(layer)

  extensions=("$IMAGE"/kubernetes/usr/lib/*/xtables/*.so)
  stage_debian /usr/sbin/{xtables-nft-multi,nft,conntrack} "${extensions[@]#"$IMAGE/kubernetes"}"
  for name in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "$LAYER/usr/sbin/$name"; done
  stage_wrapper /usr/local/bin/kube-proxy
  netfilter=$(layer)

  # Kubernetes built its 3.5 images without etcdutl.
  if [[ $1 ]]; then
    etcd=$(stage_own "$1/etcd-3.5" etcd etcdctl && layer)
    etcd36=$(stage_own "$1/etcd-3.6" etcd etcdctl etcdutl && layer)
    coredns=$(install "$1/coredns" "$LAYER/coredns" && layer)
  else
    etcd=$(stage_debian /usr/bin/{etcd,etcdctl} && layer)
    etcd36="$etcd $(stage_debian /usr/bin/etcdutl && stage_wrapper /usr/local/bin/etcd && layer)"
    coredns=$(install -D "$LAB_TOOLS/bin/coredns" "$LAYER/usr/bin/coredns" && stage_wrapper /coredns && layer)
  fi

  for version in "${KUBERNETES_VERSIONS[@]}"; do
    names=$("$(tool kubeadm "$version")" config images list --kubernetes-version "$version")
    for name in $names; do
      program=${name##*/}
      program=${program%:*}
      [[ $program != kube-* ]] || install -D "$(tool "$program" "$version")" "$LAYER/usr/bin/$program"
      case $name in
        */pause:*) image "$name" /pause "$base" "$pause" ;;
        */etcd:3.5*) image "$name" etcd "$base" "$etcd" ;;
        */etcd:*) image "$name" etcd "$base" "$etcd36" ;;
        */coredns:*) image "$name" /coredns "$base" "$coredns" ;;
        */kube-proxy:*) image "$name" kube-proxy "$base" "$netfilter" "$(layer)" ;;
        *) image "$name" "$program" "$base" "$(layer)" ;;
      esac
    done
  done
  jq -s '{schemaVersion: 2, manifests: unique}' "$OCI/manifests" >"$OCI/index.json"
  echo '{"imageLayoutVersion": "1.0.0"}' >"$OCI/oci-layout"
}

# Imports the images once, on a throw-away host, whose image store becomes the pattern for every host. The OCI layout
# stays, for tests that fill a registry.
build_image_store() (
  OCI=$IMAGE/oci
  LAYER=$IMAGE/stage
  assemble_images ''
  select_lab _build
  down
  trap down EXIT
  power_on 1 kubernetes
  wait_booted 1
  tar -C "$OCI" -c oci-layout index.json blobs | on 1 ctr -n k8s.io images import - >/dev/null
  on 1 systemctl stop containerd
  power_off 1
  mv "$STATE/hosts/1/var/lib/containerd" "$IMAGE/"
  rm -rf "$LAYER"
)
