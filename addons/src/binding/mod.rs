//! The AddonBinding controller: one Addon in one cluster.
//!
//! A pass takes one step, and the next pass sees its result:
//!
//! ```text
//! record in the inventory -> CRDs -> hooks before -> apply -> retire Helm releases -> hooks after -> health -> prune
//! ```
//!
//! While new content is held back or broken, the last content goes on through the same steps, which repairs drift.

mod actual;
mod apply;
mod claims;
#[cfg(test)]
mod fixtures;
mod flannel;
mod hooks;
mod network;
mod observe;
mod plan;
mod prune;
mod read;
mod report;
mod retry;
mod snapshot;
mod step;
mod takeover;
#[cfg(test)]
mod tests;
mod verdict;

use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_runtime::{Controller, Gauge, Plan, Result, Samples, View, Writer};

use self::apply::{ApplyContext, StepError};
use self::retry::{FailedStep, RetryState, RetryStates};
use self::snapshot::Snapshot;
use self::step::{Action, Step};
use crate::api::AddonBinding;
use crate::render::Renderer;
use crate::source::Sources;

pub const FINALIZER: &str = "addonbinding.addons.cluster.x-k8s.io";
const STATE: Gauge = Gauge {
    name: "addon_state_since_timestamp_seconds",
    help: "Unix time in seconds at which an Addon entered its current state in a cluster.",
};

pub struct Bindings {
    sources: Arc<Sources>,
    renderer: Renderer,
    retries: RetryStates,
}

impl Bindings {
    pub fn new(sources: Arc<Sources>) -> Self {
        Self { sources, renderer: Renderer::default(), retries: RetryStates::default() }
    }
}

impl Controller for Bindings {
    type Kind = AddonBinding;
    type Snapshot = (Snapshot, Option<ApplyContext>);
    type Action = Action;

    const FINALIZER: Option<&'static str> = Some(FINALIZER);
    /// Passes mostly wait for their cluster, and one that hangs must leave enough for the others.
    const CONCURRENCY: usize = 256;

    fn cluster_name(binding: &AddonBinding) -> Option<&str> {
        Some(&binding.spec.cluster_name)
    }

    fn measure(binding: &AddonBinding, samples: &mut Samples) {
        let Some((state, since)) = binding.status.as_ref().and_then(|it| it.state.zip(it.since.as_ref())) else {
            return;
        };
        let labels = [
            ("namespace", binding.metadata.namespace.as_deref().unwrap_or_default()),
            ("addon", &binding.spec.addon_name),
            ("cluster_name", &binding.spec.cluster_name),
            ("state", &state.to_string()),
        ];
        samples.add(STATE, &labels, since.0.as_second());
    }

    async fn observe(&self, binding: Arc<AddonBinding>, view: &View) -> Result<Self::Snapshot> {
        let retry = self.retries.of(&binding.metadata.uid);
        observe::observe(binding, retry, view, &self.sources, &self.renderer).await
    }

    fn plan((snapshot, _): &Self::Snapshot, now: Timestamp) -> Plan<AddonBinding, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, (snapshot, context): &Self::Snapshot, writer: &Writer) -> Result<()> {
        let mut retry = RetryState { failure: None, ..snapshot.retry };
        if let (Action::Step(step), Some(context), Some(actual)) = (&action, context, snapshot.actual()) {
            match (apply::perform(step, snapshot, actual, context, writer, &self.renderer).await, step) {
                (Ok(()), Step::Apply(all) | Step::ApplyCrds(all))
                    if all.iter().any(|index| actual.is_repair(*index)) =>
                {
                    tracing::info!("repaired drift");
                    retry.repaired = Some(Timestamp::now());
                }
                (Ok(()), _) => {}
                (Err(StepError::Runtime(error)), _) => return Err(error),
                (Err(StepError::Fault(fault)), _) => {
                    let (fault, earlier) = (fault.hiding(snapshot.secrets()), snapshot.retry.failure.as_ref());
                    let (digest, attempts) = (actual.run.digest.clone(), earlier.map_or(0, |it| it.attempts) + 1);
                    retry.failure = Some(FailedStep { fault, digest, at: Timestamp::now(), attempts });
                }
            }
        }
        self.retries.keep(&snapshot.binding.metadata.uid, retry, Timestamp::now());
        Ok(())
    }
}
