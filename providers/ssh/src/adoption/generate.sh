# shellcheck shell=sh
# main SSH_CONNECTION CONFIG PHASES [NAME PATCH]...: has kubeadm write its static Pod manifests, in a folder that only this
# script sees. Changes nothing.

main() {
  shift
  # shellcheck disable=SC2016
  unshare --mount sh -ec '
    mount -n -t tmpfs none /etc/kubernetes/manifests
    cd /etc/kubernetes/manifests
    mkdir .patches
    printf %s "$1" >.config
    phases=$2
    shift 2
    while [ $# -gt 0 ]; do printf %s "$2" >".patches/$1"; shift 2; done
    for phase in $phases; do
      if ! kubeadm init phase "${phase%:*}" "${phase#*:}" --config .config >.output 2>&1; then
        echo "@refused kubeadm fails: $(grep -v "^To see the stack" .output | tail -n 1)"
        exit
      fi
    done
    for file in *.yaml; do echo "@file 600 root:root $(printf %s "$PWD/$file" | base64 -w0) $(base64 -w0 <"$file")"; done
  ' sh "$@"
}
