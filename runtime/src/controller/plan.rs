//! What a planner hands back.

use jiff::Timestamp;
use kube::core::object::HasStatus;
use rudderpost_api::condition::{PAUSED, STALLED, WAITING};
use rudderpost_api::{Condition, Conditioned};

use crate::Gauge;

/// Why an object makes no progress.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocker {
    /// One CamelCase word.
    pub reason: String,
    /// Names the object, the cause and the next step. It must not change from pass to pass by itself, as a countdown
    /// would: each new text is a write.
    pub message: String,
}

impl Blocker {
    pub fn of(condition: &Condition) -> Self {
        Self::new(&condition.reason, &condition.message)
    }

    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.to_owned(), message: message.into() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// Nothing stands in the way.
    #[default]
    Done,
    /// Something else has to happen first. Becomes the `Waiting` condition.
    Waiting(Blocker),
    /// The user has to change something. Becomes the `Stalled` condition and a warning Event.
    Stalled(Blocker),
}

impl Outcome {
    pub fn waiting(reason: &str, message: impl Into<String>) -> Self {
        Self::Waiting(Blocker::new(reason, message))
    }

    pub fn stalled(reason: &str, message: impl Into<String>) -> Self {
        Self::Stalled(Blocker::new(reason, message))
    }

    /// Why the object makes no progress, by its conditions.
    pub fn of(object: &(impl Conditioned + ?Sized)) -> Outcome {
        let said = |type_| object.condition(type_).filter(|it| it.is_true()).map(Blocker::of);
        // A pause leaves the other two as they were before it.
        match (said(PAUSED), said(STALLED), said(WAITING)) {
            (Some(blocker), ..) | (None, None, Some(blocker)) => Outcome::Waiting(blocker),
            (None, Some(blocker), _) => Outcome::Stalled(blocker),
            (None, None, None) => Outcome::Done,
        }
    }

    pub fn blocker(&self) -> Option<&Blocker> {
        match self {
            Self::Done => None,
            Self::Waiting(blocker) | Self::Stalled(blocker) => Some(blocker),
        }
    }

    pub fn reason(&self) -> Option<&str> {
        self.blocker().map(|blocker| blocker.reason.as_str())
    }
}

/// A Kubernetes Event about the object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub note: String,
}

#[derive(Debug)]
pub struct Plan<K, A> {
    /// The object as it should be: edit its metadata, spec and status. What differs is written.
    pub object: K,
    pub actions: Vec<A>,
    /// The conditions that this controller owns. Others on the object stay as they are.
    pub conditions: Vec<Condition>,
    /// Types of conditions to remove.
    pub dropped_conditions: Vec<&'static str>,
    pub outcome: Outcome,
    /// Published once the actions have succeeded.
    pub events: Vec<Event>,
    /// Labelled with the object's namespace and name, they stand until the next plan. A paused object gets no plan,
    /// so whatever the object itself shows belongs in [`Controller::measure`](crate::Controller::measure).
    pub gauges: Vec<(Gauge, i64)>,
    /// When to plan again even if nothing has changed.
    pub wake_at: Option<Timestamp>,
    /// Removes the finalizer once the actions have succeeded.
    pub release: bool,
    /// Writes no status in this pass, because it would be outdated within moments. Set `wake_at` too.
    pub hold_status: bool,
}

impl<K: Clone, A> Plan<K, A> {
    /// The plan that changes nothing.
    pub fn new(object: &K) -> Self {
        Self {
            object: object.clone(),
            actions: Vec::new(),
            conditions: Vec::new(),
            dropped_conditions: Vec::new(),
            outcome: Outcome::Done,
            events: Vec::new(),
            gauges: Vec::new(),
            wake_at: None,
            release: false,
            hold_status: false,
        }
    }

    /// The status to write. Set conditions with [`Self::set`] instead.
    pub fn status(&mut self) -> &mut K::Status
    where
        K: HasStatus<Status: Default>,
    {
        self.object.status_mut().get_or_insert_default()
    }

    /// Its object, its actions, and the rest.
    pub(crate) fn split(self) -> (K, Vec<A>, Plan<(), ()>) {
        let Self { conditions, dropped_conditions, outcome, events, gauges, wake_at, release, hold_status, .. } = self;
        let rest = Plan { conditions, dropped_conditions, outcome, events, gauges, ..Plan::new(&()) };
        (self.object, self.actions, Plan { wake_at, release, hold_status, ..rest })
    }

    pub fn act(&mut self, action: A) {
        self.actions.push(action);
    }

    pub fn set(&mut self, condition: Condition) {
        self.conditions.retain(|planned| planned.type_ != condition.type_);
        self.conditions.push(condition);
    }

    /// The first cause given is the one that is reported.
    pub fn wait(&mut self, reason: &str, message: impl Into<String>) {
        if self.outcome == Outcome::Done {
            self.outcome = Outcome::Waiting(Blocker::new(reason, message));
        }
    }

    /// Outranks any wait; the first cause given is the one that is reported.
    pub fn stall(&mut self, reason: &str, message: impl Into<String>) {
        if !matches!(self.outcome, Outcome::Stalled(_)) {
            self.outcome = Outcome::Stalled(Blocker::new(reason, message));
        }
    }

    /// Waits, and gives a condition the same reason and message.
    pub fn wait_with(&mut self, type_: &str, holds: bool, reason: &str, message: String) {
        self.set(Condition::new(type_, holds, reason).with_message(&message));
        self.wait(reason, message);
    }

    /// Stalls, and makes a condition False with the same reason and message.
    pub fn stall_with(&mut self, type_: &str, reason: &str, message: String) {
        self.set(Condition::new(type_, false, reason).with_message(&message));
        self.stall(reason, message);
    }

    /// [`Self::wait`] or [`Self::stall`], whichever `outcome` is.
    pub fn block(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Done => {}
            Outcome::Waiting(blocker) => self.wait(&blocker.reason, &blocker.message),
            Outcome::Stalled(blocker) => self.stall(&blocker.reason, &blocker.message),
        }
    }

    /// The earliest time given counts.
    pub fn wake(&mut self, at: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(at, |planned| planned.min(at)));
    }

    pub fn event(&mut self, reason: &str, note: impl Into<String>) {
        self.events.push(Event { warning: false, reason: reason.to_owned(), note: note.into() });
    }

    pub fn warning(&mut self, reason: &str, note: impl Into<String>) {
        self.events.push(Event { warning: true, reason: reason.to_owned(), note: note.into() });
    }
}

/// A plan's conditions are the planned ones; a lookup falls back on those that the object keeps.
impl<K: Conditioned, A> Conditioned for Plan<K, A> {
    fn conditions(&self) -> &[Condition] {
        &self.conditions
    }

    fn condition(&self, type_: &str) -> Option<&Condition> {
        let kept = || self.object.condition(type_).filter(|_| !self.dropped_conditions.contains(&type_));
        self.conditions.condition(type_).or_else(kept)
    }
}
