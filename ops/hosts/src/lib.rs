//! The operations on SSH hosts. Under `ops/`, only this crate and `adopt` name a provider, besides the list of them.

pub mod accept;
pub mod add;
pub mod check;
pub mod dedicated_key;
pub mod destination;
pub mod enrolment;
pub mod etcd_restore;
mod follow;
pub mod forget;
pub mod inventory;
pub mod keyring;
mod known_hosts;
pub mod list;
mod live_state;
mod login;
pub mod logs;
pub mod maintenance;
pub mod node;
pub mod power;
pub mod prepare;
pub mod retrust;
pub mod roll;
mod secrets;
mod ssh_args;
mod ssh_config;
pub mod trust;

/// The label that the built-in template selects hosts by.
pub const ROLE: &str = "role";
pub const CONTROL_PLANE: &str = "control-plane";
pub const WORKER: &str = "worker";

const HOSTS_AT_ONCE: usize = 32;
