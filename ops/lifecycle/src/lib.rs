//! Brings clusters up and down, pauses them, and hands out their kubeconfigs.

pub mod down;
pub mod kubeconfig;
pub mod pause;
pub mod self_hosting;
pub mod up;
