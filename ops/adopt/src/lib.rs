//! `adopt` takes a running kubeadm cluster over without restarting anything, and `release` lets one go.
//!
//! ```text
//! read:  hosts -> membership -> running (keys, API) -> control_plane, workers -> manifest, report
//! write: logins -> fenced objects -> markers -> SSHHosts with their claims -> Nodes' ProviderIDs -> lift the fences
//! ```
//!
//! A claim is stored only for a host that has its marker, and never in the phase that leads to a cleaning.

mod add_ons;
mod adopt;
mod carried_files;
mod control_plane;
mod host;
mod kubelet;
mod manifest;
mod membership;
mod notes;
mod objects;
mod patches;
mod pod_edits;
mod release;
mod report;
mod running;
mod static_pod;
mod stored_configuration;
mod traces;
mod workers;

pub use self::adopt::{Outcome, Request, adopt};
pub use self::release::{Released, release};
pub use self::report::{Finding, HostSummary, Report, Topic};
