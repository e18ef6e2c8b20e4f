# shellcheck shell=bash disable=SC2034
# Lab hosts start on the first version. The last one is the local management cluster's.
KUBERNETES_VERSIONS=(v1.33.4 v1.34.3)
# These two apply to the official downloads; Debian and conda-forge offer one version each.
ETCD_VERSION=v3.5.21
COREDNS_VERSION=v1.12.1
