//! Installing Kubernetes on a host.
