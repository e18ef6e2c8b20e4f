//! A binding's state with its cause.

use crate::api::State;
use crate::fault::{Fault, FaultKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub state: State,
    pub reason: &'static str,
    pub message: String,
    pub waits_for: Option<String>,
}

impl Verdict {
    pub fn new(state: State, reason: &'static str, message: impl Into<String>) -> Self {
        Self { state, reason, message: message.into(), waits_for: None }
    }

    pub fn progressing(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(State::Progressing, reason, message)
    }

    pub fn waiting(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(State::Waiting, reason, message)
    }

    pub fn failed(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(State::Failed, reason, message)
    }

    pub fn waiting_for(self, addon: &str) -> Self {
        Self { waits_for: Some(addon.into()), ..self }
    }
}

impl From<&Fault> for Verdict {
    fn from(fault: &Fault) -> Self {
        let state = match fault.kind {
            FaultKind::Permanent => State::Failed,
            FaultKind::Transient => State::Progressing,
            FaultKind::Unreachable => State::Unreachable,
        };
        Self::new(state, fault.reason, &fault.message)
    }
}
