//! When to ask a cloud about an object, and when to try again. Reconciles are far more frequent.
//!
//! A restart loses nothing here but the delays and the last refusal: the next reading is simply taken at once.

use std::collections::HashMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kube::core::object::HasStatus;
use parking_lot::Mutex;
use rudderpost_api::MetaExt;
use rudderpost_runtime::retry::Retry;
use rudderpost_runtime::{Object, Plan, free_worker_if_slow};

use crate::pending::{ACTION_LIMIT, PendingRequest};
use crate::session::Session;
use crate::{Cause, Cloud, Fault, Result, Task, TaskState};

/// The first and the longest delay while a change is in progress.
const POLLS: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(10));
const OUTAGES: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(3600));
const REFUSALS: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(3600));
/// No delay is longer than so many of the cluster's poll intervals.
const LONGEST_DELAY: u32 = 5;
/// More steps than any VM or endpoint needs. Further steps are a loop, as when a cloud silently undoes its work.
const MAX_STEPS_WITHOUT_DELAY: u32 = 8;
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_hours(2);

/// What a planner knows of the cloud.
#[derive(Clone, Debug)]
pub struct PollResult<R> {
    /// `None` while a task runs.
    pub found: Result<Option<R>>,
    /// Why the last action or task failed.
    pub refusal: Option<Fault>,
    /// The cloud was read in this reconcile, and no retry delay is running.
    pub may_act: bool,
    pub pending: PendingRequest,
    pub due: Timestamp,
}

impl<R> PollResult<R> {
    /// Stores what is pending, and asks for the next reading.
    pub fn record<K: Object + HasStatus<Status: Default>, A>(&self, plan: &mut Plan<K, A>, now: Timestamp) {
        let pending = self.pending.at(now);
        pending.store(plan.object.meta_mut());
        plan.wake(pending.until.map_or(self.due, |until| until.min(self.due)));
    }
}

struct PollState<R> {
    inputs: String,
    found: Option<Result<Option<R>>>,
    refusal: Option<Fault>,
    due: Timestamp,
    /// No action before this.
    hold: Timestamp,
    polls: Retry,
    outages: Retry,
    refusals: Retry,
    /// The actions that the cloud has accepted since things were last settled.
    steps: u32,
    /// A stored annotation that a response has made outdated, and its new value.
    amendment: Option<(PendingRequest, PendingRequest)>,
}

impl<R> PollState<R> {
    fn new(inputs: String, now: Timestamp) -> Self {
        let [polls, outages, refusals] = [POLLS, OUTAGES, REFUSALS].map(|(first, longest)| Retry::new(first, longest));
        Self {
            inputs,
            found: None,
            refusal: None,
            due: now,
            hold: now,
            polls,
            outages,
            refusals,
            steps: 0,
            amendment: None,
        }
    }

    fn delay(&mut self, fault: &Fault, interval: Duration) -> Duration {
        let retry = if fault.cause == Cause::CloudUnavailable { &mut self.outages } else { &mut self.refusals };
        retry.next_delay().min(interval * LONGEST_DELAY).max(fault.retry_after.unwrap_or_default())
    }

    fn refuse(&mut self, fault: Fault, interval: Duration, now: Timestamp) {
        self.hold = now + self.delay(&fault, interval);
        (self.due, self.refusal) = (self.hold, Some(fault));
    }

    fn succeed(&mut self) {
        self.refusal = None;
        self.outages.reset();
    }

    fn pending(&self, stored: &PendingRequest) -> PendingRequest {
        self.amendment.as_ref().filter(|(old, _)| old == stored).map_or(stored, |(_, new)| new).clone()
    }
}

/// By the UID of each object.
#[derive(Default)]
pub struct Poller<R>(Mutex<HashMap<Option<String>, PollState<R>>>);

impl<R: Clone + PartialEq + Send> Poller<R> {
    fn with<T>(&self, object: &impl MetaExt, edit: impl FnOnce(&mut PollState<R>) -> T) -> T {
        let (mut all, uid, now) = (self.0.lock(), &object.object_meta().uid, Timestamp::now());
        if !all.contains_key(uid) {
            all.retain(|_, state| now < state.due + FORGOTTEN_AFTER);
        }
        edit(all.entry(uid.clone()).or_insert_with(|| PollState::new(String::new(), now)))
    }

    /// Awaits `look` if that is due, or if the object, its credentials or `inputs` have changed.
    pub async fn read<C: Cloud>(
        &self,
        object: &impl Object,
        session: &Session<C>,
        inputs: &str,
        look: impl Future<Output = Result<R>>,
        is_settled: impl Fn(&R) -> bool,
    ) -> Result<PollResult<R>> {
        let (stored, now) = (PendingRequest::of(object)?, Timestamp::now());
        let inputs = format!("{:?} {} {} {inputs}", object.meta().generation, object.is_deleting(), session.version());
        let (is_due, pending) = self.with(object, |state| {
            if state.inputs != inputs {
                *state = PollState { amendment: state.amendment.take(), ..PollState::new(inputs, now) };
            }
            (state.found.is_none() || now >= state.due, state.pending(&stored))
        });
        if is_due {
            let ask = async {
                session.check().await?;
                if let Some(task) = &pending.task {
                    let task_state = session.cloud.task_state(task).await?;
                    if !self.end_task(object, &stored, task_state, session.interval()) {
                        return Ok(None);
                    }
                }
                look.await.map(Some)
            };
            let found = free_worker_if_slow(ask).await;
            self.with(object, |state| {
                if state.found.as_ref() != Some(&found) {
                    state.polls.reset();
                    // The request has probably taken effect, and would hide what is waited for now.
                    state.refusal.take_if(|fault| fault.in_doubt);
                }
                let delay = match &found {
                    Err(fault) => state.delay(fault, session.interval()),
                    Ok(Some(found)) if is_settled(found) => {
                        state.succeed();
                        state.refusals.reset();
                        state.steps = 0;
                        session.interval()
                    }
                    Ok(_) => state.polls.next_delay().min(session.interval()),
                };
                (state.due, state.found) = ((Timestamp::now() + delay).max(state.hold), Some(found));
            });
        }
        Ok(self.with(object, |state| PollResult {
            found: state.found.clone().unwrap_or(Ok(None)),
            refusal: state.refusal.clone(),
            may_act: is_due && now >= state.hold,
            pending: state.pending(&stored),
            due: state.due,
        }))
    }

    fn end_task(&self, object: &impl Object, stored: &PendingRequest, task: TaskState, interval: Duration) -> bool {
        self.with(object, |state| {
            match task {
                TaskState::Running => return false,
                TaskState::Done => state.succeed(),
                TaskState::Failed(fault) => state.refuse(fault, interval, Timestamp::now()),
            }
            state.amendment = Some((stored.clone(), PendingRequest { task: None, ..state.pending(stored) }));
            true
        })
    }

    /// Makes the calls of one action. `stored` is what the object says meanwhile, and `earlier` what was in doubt
    /// before. The outcome is in the next [`PollResult`].
    pub async fn act(
        &self,
        object: &impl Object,
        interval: Duration,
        (stored, earlier): (PendingRequest, &PendingRequest),
        calls: impl Future<Output = Result<Task>>,
    ) {
        let result =
            free_worker_if_slow(tokio::time::timeout(ACTION_LIMIT.unsigned_abs(), calls)).await.unwrap_or_else(|_| {
                let message = format!("the cloud did not finish one step within {} s", ACTION_LIMIT.as_secs());
                Err(Fault { in_doubt: true, ..Fault::unavailable(message) })
            });
        self.with(object, |state| {
            let now = Timestamp::now();
            let until = if result.as_ref().is_err_and(|fault| fault.in_doubt) { stored.until } else { earlier.until };
            state.amendment = Some((stored, PendingRequest { until, task: result.clone().ok().flatten() }));
            state.steps += u32::from(result.is_ok());
            if result.is_ok() && state.steps > MAX_STEPS_WITHOUT_DELAY {
                state.hold = now + state.refusals.next_delay().min(interval * LONGEST_DELAY);
            }
            match result {
                Ok(Some(_)) => state.due = now + POLLS.0,
                Ok(None) => state.succeed(),
                Err(fault) => state.refuse(fault, interval, now),
            }
        });
    }

    /// Puts the next action off, as if the last one had failed.
    pub fn refuse(&self, object: &impl Object, interval: Duration, fault: Fault) {
        self.with(object, |state| state.refuse(fault, interval, Timestamp::now()));
    }
}

#[cfg(test)]
mod tests {
    use rudderpost_api::core::Machine;

    use super::*;

    #[tokio::test]
    async fn actions_that_succeed_and_lead_nowhere_are_slowed_down() {
        let (poller, object, none) = (Poller::<()>::default(), Machine::default(), PendingRequest::default());
        for step in 1..=MAX_STEPS_WITHOUT_DELAY + 1 {
            poller.act(&object, Duration::from_secs(60), (none.clone(), &none), async { Ok(None) }).await;
            assert_eq!(poller.with(&object, |state| state.hold > Timestamp::now()), step > MAX_STEPS_WITHOUT_DELAY);
        }
    }
}
