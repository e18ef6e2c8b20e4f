apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: team-a
resources:
  - namespace.yaml
  - ../../../base/account
  - ../../../base/network-policies
