//! What a binding's last steps have led to. Only this process knows; its successor finds out by trying.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use crate::fault::Fault;

/// Longer than the longest wait before another attempt.
const KEPT: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Default)]
pub struct RetryState {
    pub failure: Option<FailedStep>,
    /// When drift was last repaired.
    pub repaired: Option<Timestamp>,
}

/// The last step has failed.
#[derive(Clone)]
pub struct FailedStep {
    pub fault: Fault,
    /// Of the content that was being applied.
    pub digest: String,
    pub at: Timestamp,
    pub attempts: u32,
}

/// By the binding's UID.
#[derive(Default)]
pub struct RetryStates(Mutex<HashMap<Option<String>, RetryState>>);

impl RetryStates {
    pub fn of(&self, uid: &Option<String>) -> RetryState {
        self.0.lock().get(uid).cloned().unwrap_or_default()
    }

    pub fn keep(&self, uid: &Option<String>, retry: RetryState, now: Timestamp) {
        let mut all = self.0.lock();
        all.insert(uid.clone(), retry);
        all.retain(|_, it| it.failure.as_ref().map(|it| it.at).max(it.repaired).is_some_and(|at| now < at + KEPT));
    }
}
