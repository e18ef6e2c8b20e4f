//! The KubeadmControlPlane controller.
