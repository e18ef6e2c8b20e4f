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
    pub(crate) message: String,
    /// The HTTP status code.
    pub status: Option<u16>,
    /// The request may have had its effect, or may yet have it.
    pub in_doubt: bool,
    pub retry_after: Option<Duration>,
}

impl Fault {
    /// The message may quote the cloud.
    pub fn new(cause: Cause, message: impl AsRef<str>) -> Self {
        Self { cause, message: exchange::line(message.as_ref()), status: None, in_doubt: false, retry_after: None }
    }

    pub fn settings(message: impl AsRef<str>) -> Self {
        Self::new(Cause::InvalidSettings, message)
    }

    pub fn refused(message: impl AsRef<str>) -> Self {
        Self::new(Cause::CloudRefused, message)
    }

    pub fn unavailable(message: impl AsRef<str>) -> Self {
        Self::new(Cause::CloudUnavailable, message)
    }

    /// Reclassifies a response. One that can be classified is definite, so the request cannot take effect later.
    pub fn with_cause(self, cause: Cause) -> Self {
        Self { cause, in_doubt: false, ..self }
    }

    pub fn with_status(self, status: Option<u16>) -> Self {
        Self { status, ..self }
    }

    /// Names the Secret behind a refused login.
    pub(crate) fn with_secret(mut self, name: &str) -> Self {
        if self.cause == Cause::InvalidCredentials {
            self.message = format!("the credentials in Secret {name} were rejected: {}", self.message);
        }
        self
    }

    pub fn is_not_found(&self) -> bool {
        self.status == Some(404)
    }

    /// Whether a retry may succeed with no change by the user.
    pub fn is_transient(&self) -> bool {
        matches!(self.cause, Cause::CloudUnavailable | Cause::QuotaExceeded)
    }

    /// `subject` is the object that the fault blocks.
    pub(crate) fn outcome(&self, subject: &str) -> Outcome {
        let advice = match self.cause {
            Cause::CloudUnavailable => " The controller will retry",
            Cause::QuotaExceeded => " The controller will retry. Raise the quota, free resources or reduce replicas",
            Cause::CloudRefused => " Fix the cause in the cloud, or use a new, corrected machine template",
            Cause::InvalidCredentials => " Correct the Secret in the cluster's spec.credentialsRef",
            Cause::UntrustedCertificate => {
                " Add the CA certificate to the Secret as cacert, or set the cluster's caBundle or certificateSHA256"
            }
            Cause::InvalidSettings | Cause::InvalidBootstrapData | Cause::SiteChanged => "",
        };
        let message = format!("{subject}: {}.{advice}", self.message.trim_end_matches('.'));
        let blocker = Blocker::new(&self.cause.reason(), message);
        if self.is_transient() { Outcome::Waiting(blocker) } else { Outcome::Stalled(blocker) }
    }
}
