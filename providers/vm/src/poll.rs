//! When to ask a cloud about an object, and when to try again. Passes come far more often than that.
//!
//! A restart loses nothing here but the delays and the last refusal: the next reading is simply taken at once.

use std::collections::HashMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kube::core::object::HasStatus;
use parking_lot::Mutex;
use rudderpost_api::MetaExt;
use rudderpost_runtime::retry::Retry;
use rudderpost_runtime::{Object, Plan, aside};

use crate::pending::{ACTION_LIMIT, Pending};
use crate::session::Site;
use crate::{Cause, Cloud, Fault, Progress, Result, Task};

/// While something is on its way.
const POLLS: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(10));
const OUTAGES: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(3600));
const REFUSALS: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(3600));
/// No delay is longer than so many of the cluster's poll intervals.
const LONGEST_DELAY: u32 = 5;
/// More than any VM or endpoint takes. Further ones go round in a circle, as when a cloud silently undoes its work.
const UNHURRIED_AFTER: u32 = 8;
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_hours(2);

/// What a planner knows of the cloud.
#[derive(Clone, Debug)]
pub struct Reading<R> {
    /// `None` while a task runs.
    pub found: Result<Option<R>>,
    /// Of the last action or task.
    pub refusal: Option<Fault>,
    /// It was taken in this very pass, and no delay is running.
    pub may_act: bool,
    pub pending: Pending,
    pub due: Timestamp,
}

impl<R> Reading<R> {
    /// Stores what is pending, and asks for the next reading.
    pub fn keep<K: Object + HasStatus<Status: Default>, A>(&self, plan: &mut Plan<K, A>, now: Timestamp) {
        let pending = self.pending.at(now);
        pending.store(plan.object.meta_mut());
        plan.wake(pending.until.map_or(self.due, |until| until.min(self.due)));
    }
}

struct Memory<R> {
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
    /// An annotation that an answer has overtaken, and what it should say now.
    amendment: Option<(Pending, Pending)>,
}

impl<R> Memory<R> {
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

    fn pending(&self, stored: &Pending) -> Pending {
        self.amendment.as_ref().filter(|(old, _)| old == stored).map_or(stored, |(_, new)| new).clone()
    }
}

/// By the UID of each object.
pub struct Polls<R>(Mutex<HashMap<Option<String>, Memory<R>>>);

impl<R> Default for Polls<R> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<R: Clone + PartialEq + Send> Polls<R> {
    fn with<T>(&self, object: &impl MetaExt, edit: impl FnOnce(&mut Memory<R>) -> T) -> T {
        let (mut all, uid, now) = (self.0.lock(), &object.object_meta().uid, Timestamp::now());
        if !all.contains_key(uid) {
            all.retain(|_, memory| now < memory.due + FORGOTTEN_AFTER);
        }
        edit(all.entry(uid.clone()).or_insert_with(|| Memory::new(String::new(), now)))
    }

    /// Awaits `look` if that is due, or if the object, its credentials or `inputs` have changed.
    pub async fn read<C: Cloud>(
        &self,
        object: &impl Object,
        site: &Site<C>,
        inputs: &str,
        look: impl Future<Output = Result<R>>,
        is_settled: impl Fn(&R) -> bool,
    ) -> Result<Reading<R>> {
        let (stored, now) = (Pending::of(object)?, Timestamp::now());
        let inputs = format!("{:?} {} {} {inputs}", object.meta().generation, object.is_deleting(), site.version());
        let (is_due, pending) = self.with(object, |memory| {
            if memory.inputs != inputs {
                *memory = Memory { amendment: memory.amendment.take(), ..Memory::new(inputs, now) };
            }
            (memory.found.is_none() || now >= memory.due, memory.pending(&stored))
        });
        if is_due {
            let ask = async {
                site.check().await?;
                if let Some(task) = &pending.task {
                    let progress = site.cloud.progress(task).await?;
                    if !self.end_task(object, &stored, progress, site.interval()) {
                        return Ok(None);
                    }
                }
                look.await.map(Some)
            };
            let found = aside(ask).await;
            self.with(object, |memory| {
                if memory.found.as_ref() != Some(&found) {
                    memory.polls.reset();
                    // It has probably landed, and would hide what is waited for now.
                    memory.refusal.take_if(|fault| fault.may_land);
                }
                let delay = match &found {
                    Err(fault) => memory.delay(fault, site.interval()),
                    Ok(Some(found)) if is_settled(found) => {
                        memory.succeed();
                        memory.refusals.reset();
                        memory.steps = 0;
                        site.interval()
                    }
                    Ok(_) => memory.polls.next_delay().min(site.interval()),
                };
                (memory.due, memory.found) = ((Timestamp::now() + delay).max(memory.hold), Some(found));
            });
        }
        Ok(self.with(object, |memory| Reading {
            found: memory.found.clone().unwrap_or(Ok(None)),
            refusal: memory.refusal.clone(),
            may_act: is_due && now >= memory.hold,
            pending: memory.pending(&stored),
            due: memory.due,
        }))
    }

    fn end_task(&self, object: &impl Object, stored: &Pending, progress: Progress, interval: Duration) -> bool {
        self.with(object, |memory| {
            match progress {
                Progress::Running => return false,
                Progress::Done => memory.succeed(),
                Progress::Failed(fault) => memory.refuse(fault, interval, Timestamp::now()),
            }
            memory.amendment = Some((stored.clone(), Pending { task: None, ..memory.pending(stored) }));
            true
        })
    }

    /// Makes the calls of one action. `stored` is what the object says meanwhile, and `earlier` what was in doubt
    /// before. The outcome is in the next [`Reading`].
    pub async fn act(
        &self,
        object: &impl Object,
        interval: Duration,
        (stored, earlier): (Pending, &Pending),
        calls: impl Future<Output = Result<Task>>,
    ) {
        let result = aside(tokio::time::timeout(ACTION_LIMIT.unsigned_abs(), calls)).await.unwrap_or_else(|_| {
            let mut fault = Fault::new(Cause::CloudUnavailable, "the cloud has taken more than a minute for one step");
            fault.may_land = true;
            Err(fault)
        });
        self.with(object, |memory| {
            let now = Timestamp::now();
            let until = if result.as_ref().is_err_and(|fault| fault.may_land) { stored.until } else { earlier.until };
            memory.amendment = Some((stored, Pending { until, task: result.clone().ok().flatten() }));
            memory.steps += u32::from(result.is_ok());
            if result.is_ok() && memory.steps > UNHURRIED_AFTER {
                memory.hold = now + memory.refusals.next_delay().min(interval * LONGEST_DELAY);
            }
            match result {
                Ok(Some(_)) => memory.due = now + POLLS.0,
                Ok(None) => memory.succeed(),
                Err(fault) => memory.refuse(fault, interval, now),
            }
        });
    }

    /// Puts the next action off, as if the last one had failed.
    pub fn refuse(&self, object: &impl Object, interval: Duration, fault: Fault) {
        self.with(object, |memory| memory.refuse(fault, interval, Timestamp::now()));
    }
}

#[cfg(test)]
mod tests {
    use rudderpost_api::core::Machine;

    use super::*;

    #[tokio::test]
    async fn actions_that_succeed_and_lead_nowhere_are_slowed_down() {
        let (polls, object, none) = (Polls::<()>::default(), Machine::default(), Pending::default());
        for step in 1..=UNHURRIED_AFTER + 1 {
            polls.act(&object, Duration::from_secs(60), (none.clone(), &none), async { Ok(None) }).await;
            assert_eq!(polls.with(&object, |memory| memory.hold > Timestamp::now()), step > UNHURRIED_AFTER);
        }
    }
}
