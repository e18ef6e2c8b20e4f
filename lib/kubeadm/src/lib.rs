//! What the bootstrap and the control-plane controllers both know about kubeadm.

pub mod certificates;
pub mod cluster_configuration;
pub mod compatibility;
pub mod ownership;
pub mod reconfiguration;
pub mod static_pods;
