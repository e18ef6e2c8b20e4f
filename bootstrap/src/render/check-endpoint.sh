#!/bin/sh
# check-endpoint.sh CONFIG: fails if a running cluster at the endpoint trusts this cluster's CA. kubeadm init writes
# through the endpoint, and would replace that cluster's configuration and add-ons.
set -eu
umask 077
kubeconfig=$1.endpoint
trap 'rm -f "$kubeconfig"' EXIT
kubeadm kubeconfig user --config "$1" --client-name endpoint-check --org system:masters >"$kubeconfig"
if timeout 10 kubeadm token list --kubeconfig "$kubeconfig" >/dev/null 2>&1; then
  echo "Another cluster with the same CA answers at the control-plane endpoint, so kubeadm init is not run."
  exit 1
fi
