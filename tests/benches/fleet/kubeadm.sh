#!/bin/bash
# Usage: kubeadm.sh VERSION KEY KNOWN_HOSTS CONTROL_PLANE WORKER...
#
# What `up` is measured against: kubeadm by hand, with all workers joining at once.
set -euo pipefail
version=$1 key=$2 known_hosts=$3 first=$4
on() { ssh -n -F none -i "$key" -o BatchMode=yes -o UserKnownHostsFile="$known_hosts" "root@$1" "$2"; }

on "$first" "kubeadm init --kubernetes-version $version --control-plane-endpoint $first --pod-network-cidr 10.244.0.0/16"
join=$(on "$first" 'kubeadm token create --print-join-command')
joins=()
for worker in "${@:5}"; do
  on "$worker" "$join" &
  joins+=($!)
done
for pid in "${joins[@]}"; do wait "$pid"; done
