//! Why a call to a cloud has failed, and what can be done about it.

use std::time::Duration;

use rudderpost_redact::exchange;
use rudderpost_runtime::{Blocker, Outcome};

pub type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// No answer, 429, 5xx, or the resource is busy.
    CloudUnavailable,
    /// Also a cloud that has no room.
    QuotaExceeded,
    CloudRefused,
    InvalidCredentials,
    UntrustedCertificate,
    InvalidSettings,
    InvalidBootstrapData,
    SiteChanged,
}

impl Cause {
    /// As conditions give it.
    pub(crate) fn reason(self) -> String {
        format!("{self:?}")
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub cause: Cause,
    message: String,
    /// Of the HTTP answer.
    pub status: Option<u16>,
    /// The request may have had its effect, or may yet have it.
    pub may_land: bool,
    pub retry_after: Option<Duration>,
}

impl Fault {
    /// The message may quote the cloud.
    pub fn new(cause: Cause, message: impl AsRef<str>) -> Self {
        Self { cause, message: exchange::line(message.as_ref()), status: None, may_land: false, retry_after: None }
    }

    pub fn settings(message: impl AsRef<str>) -> Self {
        Self::new(Cause::InvalidSettings, message)
    }

    /// Another reading of the same answer, which has thus been a definite one.
    pub fn because(self, cause: Cause) -> Self {
        Self { cause, may_land: false, ..self }
    }

    /// Names the Secret behind a refused login.
    pub(crate) fn with_secret(mut self, name: &str) -> Self {
        if self.cause == Cause::InvalidCredentials {
            self.message = format!("the login of Secret {name} is refused: {}", self.message);
        }
        self
    }

    pub fn is_not_found(&self) -> bool {
        self.status == Some(404)
    }

    /// Whether it may pass by itself.
    pub fn is_passing(&self) -> bool {
        matches!(self.cause, Cause::CloudUnavailable | Cause::QuotaExceeded)
    }

    /// `subject` is the object that it holds up.
    pub(crate) fn outcome(&self, subject: &str) -> Outcome {
        let advice = match self.cause {
            Cause::CloudUnavailable => " It is tried again",
            Cause::QuotaExceeded => " It is tried again; raise the quota, free resources, or ask for fewer Machines",
            Cause::CloudRefused => " Mend that in the cloud, or refer to a new, corrected machine template",
            Cause::InvalidCredentials => " Correct the cluster's Secret",
            Cause::UntrustedCertificate => {
                " Put its authority into the Secret as cacert, or set the cluster's caBundle or certificateSHA256"
            }
            Cause::InvalidSettings | Cause::InvalidBootstrapData | Cause::SiteChanged => "",
        };
        let message = format!("{subject}: {}.{advice}", self.message.trim_end_matches('.'));
        let blocker = Blocker::new(&self.cause.reason(), message);
        if self.is_passing() { Outcome::Waiting(blocker) } else { Outcome::Stalled(blocker) }
    }
}
