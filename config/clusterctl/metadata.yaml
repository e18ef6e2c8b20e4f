# Generated from the Rust types by hack/generate. Do not edit.
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Metadata
releaseSeries:
- contract: v1beta2
  major: 0
  minor: 1
