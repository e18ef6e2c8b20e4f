//! The AddonBinding controller: one Addon in one cluster.
//!
//! A pass takes one step, and the next pass sees its result:
//!
//! ```text
//! record in the inventory -> CRDs -> hooks before -> apply -> hooks after -> health -> prune
//! ```
//!
//! While new content is held back or broken, the last content goes on through the same steps, which repairs drift.

mod apply;
mod claims;
#[cfg(test)]
mod fixtures;
mod hooks;
mod observe;
mod plan;
mod prune;
mod report;
mod site;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use rudderpost_api::MetaExt;
use rudderpost_runtime::{Controller, Gauge, Plan, Result, Samples, View, Writer};

use self::apply::{Action, Hands};
use self::observe::Snapshot;
use crate::api::AddonBinding;
use crate::fault::Fault;
use crate::render::Renderer;
use crate::source::Sources;

pub const FINALIZER: &str = "addonbinding.addons.cluster.x-k8s.io";
const STATE: Gauge = Gauge {
    name: "addon_state_since_timestamp_seconds",
    help: "Since when an Addon has been in its state in a cluster.",
};
/// Longer than the longest wait before another attempt.
const SETBACK_MEMORY: SignedDuration = SignedDuration::from_hours(1);

/// The last action of a binding has failed. Only this process knows; its successor finds out by trying.
#[derive(Clone)]
pub struct Setback {
    pub fault: Fault,
    /// Of the content that was being applied.
    pub digest: String,
    pub at: Timestamp,
    pub attempts: u32,
}

pub struct Bindings {
    sources: Arc<Sources>,
    renderer: Renderer,
    /// By the binding's UID.
    setbacks: Mutex<HashMap<Option<String>, Setback>>,
}

impl Bindings {
    pub fn new(sources: Arc<Sources>) -> Self {
        Self { sources, renderer: Renderer::default(), setbacks: Mutex::default() }
    }
}

impl Controller for Bindings {
    type Kind = AddonBinding;
    type Snapshot = (Snapshot, Option<Hands>);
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
        let setback = self.setbacks.lock().get(&binding.metadata.uid).cloned();
        observe::observe(binding, setback, view, &self.sources, &self.renderer).await
    }

    fn plan((snapshot, _): &Self::Snapshot, now: Timestamp) -> Plan<AddonBinding, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, (snapshot, hands): &Self::Snapshot, writer: &Writer) -> Result<()> {
        let uid = &snapshot.binding.metadata.uid;
        let outcome = match (&action, hands, snapshot.site()) {
            (Action::Step(step), Some(hands), Some(site)) => {
                apply::perform(step, snapshot, site, hands, writer, &self.renderer)
                    .await?
                    .map_err(|fault| (fault, site))
            }
            _ => Ok(()),
        };
        let (mut setbacks, now) = (self.setbacks.lock(), Timestamp::now());
        let earlier = setbacks.remove(uid);
        if let Err((fault, site)) = outcome {
            let fault = fault.hiding(snapshot.secrets());
            if earlier.as_ref().is_none_or(|earlier| earlier.fault != fault) {
                tracing::warn!(binding = snapshot.binding.name(), "{fault}");
            }
            let attempts = earlier.map_or(0, |earlier| earlier.attempts) + 1;
            setbacks.retain(|_, setback| now < setback.at + SETBACK_MEMORY);
            setbacks.insert(uid.clone(), Setback { fault, digest: site.run.digest.clone(), at: now, attempts });
        }
        Ok(())
    }
}
