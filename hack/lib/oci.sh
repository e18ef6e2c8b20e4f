# shellcheck shell=bash
# Writes an OCI archive with tar and jq. The same files give the same bytes.

steady_tar() { tar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --create "$@"; }

# store LAYOUT MEDIA_TYPE: keep standard input as a blob, and print its descriptor.
store() {
  local sum
  cat >"$1/blob"
  sum=$(sha256sum "$1/blob" | cut -d' ' -f1)
  jq -nc --arg type "application/vnd.oci.image.$2" --arg digest "sha256:$sum" --argjson size "$(stat -c%s "$1/blob")" \
    '{mediaType: $type, $digest, $size}'
  mv "$1/blob" "$1/blobs/sha256/$sum"
}

# write_image ROOT NAME ARCHITECTURE ARCHIVE CONFIG: an image of one layer, from the folder ROOT.
write_image() {
  local layout=$1.layout layer config
  mkdir -p "$layout/blobs/sha256"
  steady_tar --directory "$1" --file "$1.tar" .
  layer=$(gzip --no-name <"$1.tar" | store "$layout" layer.v1.tar+gzip)
  config=$(jq -nc --arg architecture "$3" --argjson config "$5" --arg id "sha256:$(sha256sum "$1.tar" | cut -d' ' -f1)" \
    '{$architecture, os: "linux", $config, rootfs: {type: "layers", diff_ids: [$id]}}' | store "$layout" config.v1+json)
  jq -nc --argjson config "$config" --argjson layer "$layer" \
    '{schemaVersion: 2, mediaType: "application/vnd.oci.image.manifest.v1+json", $config, layers: [$layer]}' |
    store "$layout" manifest.v1+json |
    jq -c --arg name "$2" '{schemaVersion: 2, manifests: [. + {annotations: {"io.containerd.image.name": $name,
      "org.opencontainers.image.ref.name": ($name | split(":") | last)}}]}' >"$layout/index.json"
  echo '{"imageLayoutVersion":"1.0.0"}' >"$layout/oci-layout"
  chmod -R u=rwX,go=rX "$layout"
  steady_tar --directory "$layout" --file "$4" oci-layout index.json blobs
}
