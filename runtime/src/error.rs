use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a pass could not finish. The text reaches the object's `Waiting` condition, so it must hold no secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The plan was made from an outdated view. The pass is repeated without any report.
    #[error("{0} has changed since it was read")]
    Stale(String),
    /// The API server said no, so the request had no effect.
    #[error("the API server refused to {request}: {message}")]
    Refused { request: String, code: u16, message: String },
    /// A timeout, a lost connection, 429 or 5xx: a write may still land.
    #[error("could not {request}: {cause}")]
    Unsettled { request: String, cause: String, is_certificate_invalid: bool },
    /// Trying again is of no use until the user changes something, so the object is reported as Stalled.
    #[error("{message}")]
    Stalled { reason: &'static str, message: String },
    #[error("this manager no longer holds its lease")]
    NotLeader,
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub fn other(message: impl Display) -> Self {
        Self::Other(message.to_string())
    }

    /// Classifies a failed call. `request` completes the sentence "could not …".
    pub fn from_call(request: String, error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if (400..500).contains(&status.code) && ![408, 429].contains(&status.code) => {
                Self::Refused { request, code: status.code, message: without_middle(status.message) }
            }
            other => {
                let is_certificate_invalid =
                    matches!(rudderpost_https::tls_error(&other), Some(rustls::Error::InvalidCertificate(_)));
                Self::Unsettled { request, cause: root_cause(&other), is_certificate_invalid }
            }
        }
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { code: 404, .. })
    }

    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Refused { code: 409, .. })
    }
}

/// The API server may quote a whole object before it says what is wrong with it.
fn without_middle(message: String) -> String {
    const KEPT: usize = 400;
    let mut starts = message.char_indices().map(|(index, _)| index);
    match (starts.nth(KEPT), starts.nth_back(KEPT)) {
        (Some(head), Some(tail)) => format!("{} [...] {}", &message[..head], &message[tail..]),
        _ => message,
    }
}

/// The innermost cause: "Connection refused" rather than "ServiceError: client error (Connect)".
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    if let Some(kube::Error::Api(status)) = error.downcast_ref() {
        return status.message.clone();
    }
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// The error and its causes on one line. Libraries often repeat their cause in their own text; each is said once.
pub fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = String::new();
    for cause in std::iter::successors(Some(error), |error| error.source()) {
        let (part, last) = match cause.downcast_ref::<kube::Error>() {
            Some(kube::Error::Api(status)) => (status.message.trim().to_owned(), true),
            Some(kube::Error::Service(_) | kube::Error::HyperError(_)) => continue,
            _ => (cause.to_string(), false),
        };
        if !text.contains(&part) && !part.starts_with("client error (") {
            text = if text.is_empty() { part } else { format!("{text}: {part}") };
        }
        if last {
            break;
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use kube::core::Status;

    use super::*;

    #[test]
    fn a_refusal_that_quotes_an_object_keeps_its_start_and_its_cause() {
        let status = Status::failure(&format!("invalid: {} no quantity", "é".repeat(30_000)), "r").with_code(422);
        let text = Error::from_call("x".into(), kube::Error::Api(status.boxed())).to_string();
        assert!(text.contains("invalid: é") && text.ends_with("no quantity") && text.len() < 2000, "{text}");
    }

    #[test]
    fn only_a_definite_no_settles_a_write() {
        let answer =
            |code| Error::from_call("x".into(), kube::Error::Api(Status::failure("m", "r").with_code(code).boxed()));
        for code in [400, 403, 404, 409, 422] {
            assert!(matches!(answer(code), Error::Refused { .. }), "{code}");
        }
        for code in [408, 429, 500, 503, 504] {
            assert!(matches!(answer(code), Error::Unsettled { .. }), "{code}");
        }
    }
}
