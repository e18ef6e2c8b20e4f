//! One pass over one object: all that is the same for every controller.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::Resource;
use kube::runtime::events::{self, EventType, Recorder};
use rudderpost_api::condition::{PAUSED, STALLED, WAITING};
use rudderpost_api::core::Cluster;
use rudderpost_api::{Condition, Conditioned, MetaExt, annotations};
use serde_json::{Value, json};

use super::{Blocker, Controller, Event, Outcome, Plan};
use crate::cache::dynamic;
use crate::change::to_json;
use crate::process::lease::Tenure;
use crate::process::metrics::Metrics;
use crate::server::Server;
use crate::workload::Workloads;
use crate::{Change, Error, Result, Target, View, conditions, metadata};

/// The API server refuses a longer note.
const MAX_NOTE_BYTES: usize = 1024;

/// What the controllers of one group have in common.
#[derive(Clone)]
pub(crate) struct Shared {
    pub server: Arc<Server>,
    pub workloads: Arc<Workloads>,
    pub metrics: Metrics,
    pub recorder: Recorder,
    pub tenure: Tenure,
    pub manager: String,
}

pub(super) struct Pass<'a, C: Controller> {
    pub controller: &'a C,
    pub shared: &'a Shared,
    pub view: View,
    /// The object as last read or written.
    pub object: Arc<C::Kind>,
}

pub(super) struct Finished {
    pub result: &'static str,
    pub wake_at: Option<Timestamp>,
}

impl<C: Controller> Pass<'_, C> {
    pub async fn run(&mut self) -> Result<Finished> {
        let done = |result| Ok(Finished { result, wake_at: None });
        if self.object.is_deleting()
            && C::FINALIZER.is_some_and(|name| !metadata::has_finalizer(self.object.meta(), name))
        {
            return done("done");
        }
        if let Some(name) = C::cluster_name(&self.object) {
            self.view.cluster = self.view.get::<Cluster>(name).await?;
        }
        let mut plan = Plan::<C::Kind, C::Action>::new(&self.object);
        if let Some(message) = self.pause() {
            // The finalizer goes on even now, or a paused object could be deleted with its machines still running.
            if self.write_object(plan.object.clone()).await? {
                plan.set(Condition::plain(PAUSED, true).with_message(message));
                plan.outcome = self.reported().filter(|old| matches!(old, Outcome::Stalled(_))).unwrap_or_default();
                self.write_status(&plan, false).await?;
            }
            return done("paused");
        }

        let snapshot = self.observe().await;
        if let Ok(snapshot) = &snapshot {
            plan = C::plan(snapshot, Timestamp::now());
        }
        plan.set(Condition::plain(PAUSED, false));
        let acted = match (self.write_object(plan.object.clone()).await, snapshot) {
            (Ok(false), _) => return done("done"),
            (Err(error @ Error::Stale(_)), _) => return Err(error),
            (Err(error), _) | (_, Err(error)) => Err(error),
            (Ok(true), Ok(snapshot)) => self.act(std::mem::take(&mut plan.actions), &snapshot).await,
        };
        match &acted {
            Ok(()) => {
                for event in &plan.events {
                    self.publish(event).await;
                }
                if plan.release {
                    self.release().await?;
                    return done("done");
                }
            }
            Err(Error::Stale(_) | Error::NotLeader) => {}
            Err(error) => {
                plan.outcome = Outcome::Waiting(Blocker::new("Retrying", error.to_string()));
                plan.hold_status = false;
            }
        }
        let reported = if plan.hold_status { Ok(()) } else { self.write_status(&plan, acted.is_ok()).await };
        acted.and(reported)?;
        let result = match plan.outcome {
            Outcome::Done => "done",
            Outcome::Waiting(_) => "waiting",
            Outcome::Stalled(_) => "stalled",
        };
        Ok(Finished { result, wake_at: plan.wake_at })
    }

    fn pause(&self) -> Option<String> {
        if let Some(cluster) = self.view.cluster.as_ref().filter(|cluster| cluster.is_paused()) {
            return Some(format!("Cluster {} has spec.paused set; unset it to go on", cluster.name()));
        }
        let (kind, name) = (C::Kind::kind(&()), self.object.name());
        let annotated = self.object.has_paused_annotation();
        annotated.then(|| format!("{kind} {name} has the annotation {}; remove it to go on", annotations::PAUSED))
    }

    async fn observe(&self) -> Result<C::Snapshot> {
        // An object that is going need not wait: whatever lands after it is gone has no owner, and is collected.
        if let Err(error) = self.view.writer.settle().await
            && !self.object.is_deleting()
        {
            return Err(error);
        }
        self.controller.observe(self.object.clone(), &self.view).await
    }

    async fn act(&self, actions: Vec<C::Action>, snapshot: &C::Snapshot) -> Result<()> {
        for action in actions {
            self.view.writer.check_leader()?;
            // Observing or an earlier action may have taken long.
            if let Some(name) = C::cluster_name(&self.object)
                && self.view.get::<Cluster>(name).await?.is_some_and(|cluster| cluster.is_paused())
            {
                return Err(Error::Stale(format!("Cluster {name}")));
            }
            self.controller.apply(action, snapshot, &self.view.writer).await?;
        }
        Ok(())
    }

    /// Says whether the object still exists.
    async fn write_object(&mut self, mut wanted: C::Kind) -> Result<bool> {
        if let Some(finalizer) = C::FINALIZER.filter(|_| !wanted.is_deleting()) {
            metadata::add_finalizer(wanted.meta_mut(), finalizer);
        }
        self.write(Change::between(&*self.object, &wanted)).await
    }

    async fn release(&mut self) -> Result<()> {
        let Some(finalizer) = C::FINALIZER else { return Ok(()) };
        let change = Change::of(&*self.object, |object| metadata::remove_finalizer(object.meta_mut(), finalizer));
        self.write(change).await.map(drop)
    }

    async fn write(&mut self, change: Option<Change>) -> Result<bool> {
        let Some(change) = change else { return Ok(true) };
        let Some(written) = self.view.writer.send_change(&change).await? else { return Ok(false) };
        self.object = dynamic(written).into_typed()?;
        Ok(true)
    }

    /// The outcome that the object's conditions show.
    fn reported(&self) -> Option<Outcome> {
        let blocker = |type_| self.object.condition(type_).map(|old| Blocker::new(&old.reason, &old.message));
        blocker(STALLED).map(Outcome::Stalled).or_else(|| blocker(WAITING).map(Outcome::Waiting))
    }

    async fn write_status(&mut self, plan: &Plan<C::Kind, C::Action>, observed: bool) -> Result<()> {
        let is_news = plan.outcome != self.reported().unwrap_or_default();
        self.write(status_change(&*self.object, plan, observed, Timestamp::now())).await?;
        match &plan.outcome {
            Outcome::Waiting(Blocker { reason, message }) if is_news => tracing::info!(reason, "waiting: {message}"),
            Outcome::Stalled(Blocker { reason, message }) if is_news => {
                tracing::warn!(reason, "stalled: {message}");
                self.publish(&Event { warning: true, reason: reason.clone(), note: message.clone() }).await;
            }
            _ => {}
        }
        Ok(())
    }

    async fn publish(&self, event: &Event) {
        let event = events::Event {
            type_: if event.warning { EventType::Warning } else { EventType::Normal },
            reason: event.reason.clone(),
            note: Some(event.note[..event.note.floor_char_boundary(MAX_NOTE_BYTES)].to_owned()),
            action: "Reconcile".into(),
            secondary: None,
        };
        let regarding = self.object.object_ref(&());
        let sent = tokio::time::timeout(Duration::from_secs(5), self.shared.recorder.publish(&event, &regarding)).await;
        if !matches!(sent, Ok(Ok(()))) {
            tracing::debug!(reason = event.reason, "could not record an Event");
        }
    }
}

fn status_change<K: crate::Object + Conditioned, A>(
    object: &K,
    plan: &Plan<K, A>,
    observed: bool,
    now: Timestamp,
) -> Option<Change> {
    let status_of = |object: &K| Some(to_json(object)["status"].take()).filter(Value::is_object).unwrap_or(json!({}));
    let blocked = match &plan.outcome {
        Outcome::Done => None,
        Outcome::Waiting(blocker) => Some((WAITING, blocker)),
        Outcome::Stalled(blocker) => Some((STALLED, blocker)),
    };
    let mut set = plan.conditions.clone();
    set.extend(
        blocked.map(|(type_, blocker)| Condition::new(type_, true, &blocker.reason).with_message(&blocker.message)),
    );
    let dropped = [&plan.dropped_conditions[..], &[WAITING, STALLED]].concat();
    let generation = object.meta().generation;
    let mut status = status_of(&plan.object);
    status["conditions"] = json!(conditions::merge(object.conditions(), &set, &dropped, generation, now));
    if observed {
        status["observedGeneration"] = json!(generation);
    }
    Change::status(Target::of(object), &status_of(object), &status)
}
