//! The KubeadmConfig controller.

pub mod render;
