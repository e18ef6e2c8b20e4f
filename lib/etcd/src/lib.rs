//! Talks to the etcd members of a kubeadm control plane, over gRPC.
//!
//! ```text
//! Dialer --port-forward to the static Pod, or else the host's own address--> TLS --> Client: one member
//!    '--> Survey: every member, each asked for itself
//! ```

mod client;
pub mod database;
mod dial;
pub mod external;
mod member;
pub mod messages;
pub mod snapshot;
mod survey;

pub use client::Client;
pub use dial::{Dialer, HostAddresses};
pub use external::place_title;
pub use member::{Member, MemberId};
pub use survey::{MemberStatus, Survey, majority};

/// The cause, for a message that names the member.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

impl Error {
    /// The innermost cause: "Connection refused" rather than "transport error".
    fn of(error: impl std::error::Error) -> Self {
        let innermost = std::iter::successors(error.source(), |error| error.source()).last();
        Self(innermost.map_or_else(|| error.to_string(), ToString::to_string))
    }
}

async fn within<T>(seconds: u64, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let answer = tokio::time::timeout(std::time::Duration::from_secs(seconds), call).await;
    answer.unwrap_or_else(|_| Err(Error(format!("no answer in {seconds} s"))))
}
