# shellcheck shell=bash
# What the stands in tests/clouds need. OpenStack's is a lab system.

need_vcsim() {
  command -v go >/dev/null || need_packages golang-go
  need_packages golang-github-vmware-govmomi-dev
  export RUDDERPOST_TEST_VCSIM=$DEV_CACHE/vcsim
  log "building vcsim"
  GO111MODULE=off GOFLAGS='' GOPATH=/usr/share/gocode go build -o "$RUDDERPOST_TEST_VCSIM" "$REPO/tests/clouds/vcsim.go"
}

need_cloud_sdks() {
  local requirements=$REPO/tests/clouds/requirements.txt folder
  folder=$DEV_CACHE/cloud-sdks-$(sha256sum <"$requirements" | cut -c1-12)
  export RUDDERPOST_TEST_CLOUD_PYTHON=$folder/bin/python
  [[ ! -e $folder/installed ]] || return 0
  # oVirt's has a module in C.
  need_packages build-essential libxml2-dev python3-dev python3-venv
  log "installing the SDKs of Yandex Cloud and oVirt"
  python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet --requirement "$requirements"
  touch "$folder/installed"
}
