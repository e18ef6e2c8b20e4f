//! The kubeadm kinds and their two controllers.

mod bootstrap;
mod control_plane;
mod edits;
mod rendering;
mod rules;
pub mod world;
