//! One pass over one object: all that is the same for every controller.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::core::DynamicObject;
use kube::runtime::events::{self, EventType, Recorder, Reporter};
use kube::{Client, Resource};
use parking_lot::Mutex;
use rudderpost_api::condition::{PAUSED, STALLED, WAITING};
use rudderpost_api::core::Cluster;
use rudderpost_api::{Condition, MetaExt, annotations};
use serde_json::json;

use super::{AnyController, Blocker, Event, Outcome, Plan, Subject};
use crate::backend::{Author, Backend};
use crate::cache::{Key, Waker};
use crate::lease::Leadership;
use crate::reader::Reader;
use crate::workload::Workloads;
use crate::writer::Unsettled;
use crate::{Change, Error, Gauge, Result, Target, View, Writer, conditions, metadata};

/// The API server refuses a longer note.
const MAX_NOTE_BYTES: usize = 1024;

/// What the controllers of one group have in common, for as long as they hold their lease.
#[derive(Clone)]
pub(crate) struct Shared {
    pub server: Arc<dyn Backend>,
    pub workloads: Arc<Workloads>,
    pub reporter: Option<(Client, Reporter)>,
    pub author: Author,
    pub started: Timestamp,
}

impl Shared {
    /// For a rehearsal or a simulation: no lease, no Events, and no connections but those that it publishes itself.
    pub fn simulated(server: Arc<dyn Backend>, started: Timestamp) -> Arc<Self> {
        let author = Author { leadership: Leadership::unlimited(), manager: String::new(), shard: Arc::default() };
        let workloads = Workloads::new(server.clone(), Arc::default(), None);
        Arc::new(Self { server, workloads, reporter: None, author, started })
    }

    pub fn view(&self, namespace: String, waker: Waker, unsettled: Unsettled) -> View {
        View {
            reader: Reader { server: self.server.clone(), waker },
            writer: Writer { server: self.server.clone(), author: self.author.clone(), unsettled, cluster: None },
            workloads: self.workloads.clone(),
            namespace,
            cluster: None,
            started: self.started,
            first_probe_due: Default::default(),
        }
    }
}

/// What one pass over an object leaves to the next. A restart may lose it.
#[derive(Clone, Default)]
pub(crate) struct PassMemory {
    pub unsettled: Unsettled,
    /// Since when its status has been behind.
    held_since: Arc<Mutex<Option<Timestamp>>>,
}

pub(crate) struct Pass<'a> {
    controller: &'a AnyController,
    shared: &'a Shared,
    view: View,
    held_since: Arc<Mutex<Option<Timestamp>>>,
    pub object: Box<dyn Subject>,
    /// Once there is a plan.
    pub gauges: Option<Vec<(Gauge, i64)>>,
}

pub(crate) struct Finished {
    pub result: &'static str,
    pub wake_at: Option<Timestamp>,
}

impl<'a> Pass<'a> {
    pub fn new(
        controller: &'a AnyController,
        shared: &'a Shared,
        object: Box<dyn Subject>,
        waker: Waker,
        PassMemory { unsettled, held_since }: PassMemory,
    ) -> Self {
        let view = shared.view(Key::of(object.metadata()).namespace, waker, unsettled);
        Self { controller, shared, view, held_since, object, gauges: None }
    }

    pub async fn run(&mut self) -> Result<Finished> {
        let done = |result| Ok(Finished { result, wake_at: None });
        if self.object.is_deleting()
            && self.controller.finalizer.is_some_and(|name| !metadata::has_finalizer(self.object.metadata(), name))
        {
            return done("done");
        }
        if let Some(name) = self.object.cluster_name() {
            self.view.cluster = self.view.get::<Cluster>(name).await?;
        }
        if !self.shared.author.shard.takes(&*self.object, self.view.cluster.as_deref()) {
            self.gauges = Some(Vec::new());
            return done("skipped");
        }

        if let Some(message) = self.pause() {
            // The finalizer goes on even now, or a paused object could be deleted with its machines still running.
            if self.write_object().await? {
                let merged = self.merged_conditions(&[Condition::plain(PAUSED, true).with_message(message)], &[]);
                self.write(merged.map(|merged| Change::of_conditions(self.target(), &merged))).await?;
            }
            return done("paused");
        }
        // Observing or acting may take long, so each write looks at the pause again.
        self.view.writer.cluster =
            self.object.cluster_name().map(|name| (self.view.reader.clone(), Key::new(&self.view.namespace, name)));

        let observed = self.observe().await;
        // A manager that has just started would rewrite the whole fleet twice: as out of sight, and as before.
        let is_reported = self.object.reported().observed_generation() == self.object.metadata().generation;
        if let Some(due) = self.view.first_probe_due.get().filter(|_| is_reported) {
            return Ok(Finished { result: "waiting", wake_at: Some(*due) });
        }
        let mut plan = Plan::new(&());
        if let Some(planned) = self.object.plan(self.view.now()) {
            plan = planned;
            self.gauges = Some(std::mem::take(&mut plan.gauges));
        }
        plan.set(Condition::plain(PAUSED, false));
        let acted = match (self.write_object().await, observed) {
            (Ok(false), _) => return done("done"),
            (Err(error @ Error::Stale(_)), _) | (_, Err(error @ Error::Stale(_))) => return Err(error),
            (Err(error), _) | (_, Err(error)) => Err(error),
            (Ok(true), Ok(())) => self.object.apply(&self.view.writer).await,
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
                plan.outcome = match error {
                    Error::Stalled { reason, message } => Outcome::Stalled(crate::Blocker::new(reason, message)),
                    _ => Outcome::waiting("Retrying", error.to_string()),
                };
                plan.hold_status = false;
            }
        }
        let has_verdict = matches!(acted, Ok(()) | Err(Error::Stalled { .. }));
        let reported = if plan.hold_status { Ok(()) } else { self.write_status(&mut plan, has_verdict).await };
        acted.and(reported)?;
        let result = match plan.outcome {
            Outcome::Done => "done",
            Outcome::Waiting(_) => "waiting",
            Outcome::Stalled(_) => "stalled",
        };
        Ok(Finished { result, wake_at: plan.wake_at })
    }

    fn pause(&self) -> Option<String> {
        let of_cluster = self.view.cluster.as_ref().and_then(|cluster| cluster.annotation(annotations::FENCED));
        if let Some(why) = of_cluster.or(self.object.annotation(annotations::FENCED)) {
            return Some(format!(
                "Fenced: {why}. Run the same `rudderpost move`, `restore`, `adopt` or `release` again to finish it"
            ));
        }
        if let Some(cluster) = self.view.cluster.as_ref().filter(|cluster| cluster.is_paused()) {
            let (name, namespace) = (cluster.name(), &self.view.namespace);
            let reason = cluster.annotation(annotations::PAUSE_REASON).filter(|reason| !reason.is_empty());
            let reason = reason.filter(|_| cluster.metadata.uid == self.object.metadata().uid);
            let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
            return Some(format!(
                "Cluster {name} is paused{reason}. Resume it with `rudderpost resume cluster {name} -n {namespace}`"
            ));
        }
        // The Cluster's own controller is about to pause it for good.
        if let Some(cluster) = self.view.cluster.as_ref().filter(|it| it.metadata.uid != self.object.metadata().uid)
            && self.view.is_superseded(cluster)
        {
            return Some(format!("Another management cluster has taken Cluster {} over", cluster.name()));
        }
        let (kind, name) = (&self.controller.resource.kind, self.object.name());
        let annotated = self.object.has_paused_annotation();
        annotated.then(|| format!("{kind} {name} has the annotation {}; remove it to resume", annotations::PAUSED))
    }

    async fn observe(&mut self) -> Result<()> {
        // An object that is going need not wait: whatever lands after it is gone has no owner, and is collected.
        if let Err(error) = self.view.writer.settle().await
            && !self.object.is_deleting()
        {
            return Err(error);
        }
        self.object.observe(&self.view).await
    }

    /// Says whether the object still exists.
    async fn write_object(&mut self) -> Result<bool> {
        let change = self.object.change(&|wanted| {
            if let Some(finalizer) = self.controller.finalizer.filter(|_| wanted.deletion_timestamp.is_none()) {
                metadata::add_finalizer(wanted, finalizer);
            }
            if let Some(cluster) = &self.view.cluster {
                self.shared.author.shard.mark(wanted, cluster);
            }
        });
        self.write(change).await
    }

    async fn release(&mut self) -> Result<()> {
        let Some(finalizer) = self.controller.finalizer else { return Ok(()) };
        let mut wanted = self.object.metadata().clone();
        metadata::remove_finalizer(&mut wanted, finalizer);
        self.write(Change::of_metadata(&self.controller.resource, self.object.metadata(), &wanted)).await.map(drop)
    }

    async fn write(&mut self, change: Option<Change>) -> Result<bool> {
        let Some(change) = change else { return Ok(true) };
        let Some(written) = self.view.writer.send_change(&change).await? else { return Ok(false) };
        self.object.replace(written)?;
        Ok(true)
    }

    /// The outcome that the object's conditions show.
    fn reported(&self) -> Option<Outcome> {
        let blocker = |type_| self.object.reported().condition(type_).map(Blocker::of);
        blocker(STALLED).map(Outcome::Stalled).or_else(|| blocker(WAITING).map(Outcome::Waiting))
    }

    /// Until when a status that only shows progress waits for more of it. Trouble, and its end, are never kept back.
    fn hold_until(&self, plan: &Plan<(), ()>, change: &Change) -> Option<Timestamp> {
        let now = self.view.now();
        let due = self.held_since.lock().unwrap_or(now) + self.shared.server.status_delay();
        let is_trouble = matches!(plan.outcome, Outcome::Stalled(_))
            || plan.events.iter().any(|event| event.warning)
            || [PAUSED, STALLED].into_iter().any(|type_| self.object.reported().is_true(type_));
        if now >= due || is_trouble {
            return None;
        }
        self.object.is_progress(&change.patch["status"]).then(|| {
            self.held_since.lock().get_or_insert(now);
            due
        })
    }

    async fn write_status(&mut self, plan: &mut Plan<(), ()>, observed: bool) -> Result<()> {
        let has_changed = plan.outcome != self.reported().unwrap_or_default();
        let change = self.status_change(plan, observed);
        if let Some(due) = change.as_ref().filter(|_| observed).and_then(|change| self.hold_until(plan, change)) {
            plan.wake(due);
            return Ok(());
        }
        self.write(change).await?;
        *self.held_since.lock() = None;
        match &plan.outcome {
            Outcome::Waiting(Blocker { reason, message }) if has_changed => {
                tracing::info!(reason, "waiting: {message}")
            }
            Outcome::Stalled(Blocker { reason, message }) if has_changed => {
                tracing::warn!(reason, "stalled: {message}");
                self.publish(&Event { warning: true, reason: reason.clone(), note: message.clone() }).await;
            }
            _ => {}
        }
        Ok(())
    }

    async fn publish(&self, event: &Event) {
        let Some((client, reporter)) = self.shared.reporter.clone() else { return };
        // A recorder that is kept would count an Event with the same reason as a repeat, and drop its note.
        let recorder = Recorder::new(client, reporter);
        let event = events::Event {
            type_: if event.warning { EventType::Warning } else { EventType::Normal },
            reason: event.reason.clone(),
            note: Some(event.note[..event.note.floor_char_boundary(MAX_NOTE_BYTES)].to_owned()),
            action: "Reconcile".into(),
            secondary: None,
        };
        let (resource, metadata) = (&self.controller.resource, self.object.metadata().clone());
        let regarding = DynamicObject { metadata, ..DynamicObject::new("", resource) }.object_ref(resource);
        let sent = tokio::time::timeout(Duration::from_secs(5), recorder.publish(&event, &regarding)).await;
        if !matches!(sent, Ok(Ok(()))) {
            tracing::debug!(reason = event.reason, "could not record an Event");
        }
    }

    fn target(&self) -> Target {
        Target::new(self.controller.resource.clone(), self.object.metadata())
    }

    /// `None` if the object has these conditions already.
    fn merged_conditions(&self, set: &[Condition], dropped: &[&str]) -> Option<Vec<Condition>> {
        let (present, generation) = (self.object.reported().conditions(), self.object.metadata().generation);
        Some(conditions::merge(present, set, dropped, generation, self.view.now())).filter(|merged| merged != present)
    }

    fn status_change(&self, plan: &Plan<(), ()>, observed: bool) -> Option<Change> {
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
        // Most passes change nothing but conditions, if anything, and are spared the conversion of the rest.
        let unchanged = || json!({"observedGeneration": self.object.reported().observed_generation()});
        let [before, mut status] = self.object.statuses().unwrap_or_else(|| [unchanged(), unchanged()]);
        if let Some(merged) = self.merged_conditions(&set, &dropped) {
            status["conditions"] = json!(merged);
        }
        if observed {
            status["observedGeneration"] = json!(self.object.metadata().generation);
        }
        Change::status(self.target(), &before, &status)
    }
}
