//! Why an add-on cannot go on, in words that are safe to publish.

use std::fmt::Display;

/// Longer texts are cut: a tool can print a whole file.
const MAX_MESSAGE_BYTES: usize = 2000;
/// Hiding a shorter value would garble the message, and tell what the value is.
const SHORTEST_SECRET: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// It stays until somebody changes something.
    Permanent,
    /// The cluster has answered, and may answer otherwise soon.
    Transient,
    /// The cluster has not answered.
    Unreachable,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub reason: &'static str,
    pub message: String,
}

impl Fault {
    /// The reason of a refusal that another attempt would only repeat, at great cost.
    pub const TOO_LARGE: &str = "TooLarge";

    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Permanent, reason, message: message.into() }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Transient, ..Self::new("Retrying", message) }
    }

    pub fn unreachable(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Unreachable, ..Self::new("Unreachable", message) }
    }

    pub fn is_unreachable(&self) -> bool {
        self.kind == FaultKind::Unreachable
    }

    /// The manager's own temporary folder has failed.
    pub fn disk(cause: std::io::Error) -> Self {
        Self::new("ManagerDiskError", format!("the manager cannot use its temporary folder: {}", cause.kind()))
    }

    pub fn about(mut self, subject: impl Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }

    /// Without any of `secrets`, and short enough for a condition.
    pub fn hiding(mut self, secrets: &[String]) -> Self {
        let lines = secrets.iter().flat_map(|secret| secret.lines().map(str::trim));
        self.message = rudderpost_redact::hide(&self.message, lines.filter(|line| line.len() >= SHORTEST_SECRET));
        if self.message.len() > MAX_MESSAGE_BYTES {
            self.message.truncate(self.message.floor_char_boundary(MAX_MESSAGE_BYTES));
            self.message.push('…');
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_secret_survives_a_shorter_one_or_the_cut() {
        let secrets = ["hunter".into(), "hunter2-long".into(), "line one\nline two".into(), "a".into()];
        let hide = |text: String| Fault::new("X", text).hiding(&secrets).message;
        assert_eq!(hide("a hunter2-long, line two".into()), "a [redacted], [redacted]");
        assert!(!hide("x".repeat(MAX_MESSAGE_BYTES - 4) + "hunter2-long").contains("hunt"));
    }
}
