//! Support for the tests that cross crates: a real management cluster, lab hosts and the real binary.
//!
//! Helpers panic instead of returning errors. Whatever they start ends when it is dropped, and first prints its
//! objects and logs if the test is failing.

mod bundle;
mod firmware;
mod forge;
mod lab;
mod management;
mod programs;
mod proxy;
mod registry;
mod run;
mod server;
mod sites;
pub mod stretch;
pub mod tls;
mod token_server;
mod wait;

pub use firmware::Firmware;
pub use forge::Forge;
pub use lab::{FIREWALLD_STATE, Lab, System};
pub use management::{Kind, Management, client_for};
pub use programs::{artifacts, repository, rudderpost, rudderpost_path, tool};
pub use proxy::Proxy;
pub use registry::{Access, Registry};
pub use run::{Output, Process, Run};
pub use server::Server;
pub use sites::Sites;
pub use wait::{PATIENCE, eventually, within};

/// The last `count` lines.
fn tail(text: &str, count: usize) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
