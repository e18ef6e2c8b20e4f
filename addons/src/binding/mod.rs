//! The AddonBinding controller: one Addon in one cluster.
//!
//! A pass takes one step, and the next pass sees its result:
//!
//! ```text
//! record in the inventory -> CRDs -> hooks before -> apply -> retire Helm releases -> hooks after -> health -> prune
//! ```
//!
//! While new content is held back or broken, the last content goes on through the same steps, which repairs drift.

mod apply;
mod claims;
#[cfg(test)]
mod fixtures;
mod flannel;
mod hooks;
mod memory;
mod network;
mod observe;
mod plan;
mod prune;
mod report;
mod site;
mod takeover;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::Timestamp;
use rudderpost_runtime::{Controller, Gauge, Plan, Result, Samples, View, Writer};

use self::apply::{Action, Hands, Step};
use self::memory::{Memories, Memory, Setback};
use self::observe::Snapshot;
use crate::api::AddonBinding;
use crate::render::Renderer;
use crate::source::Sources;

pub const FINALIZER: &str = "addonbinding.addons.cluster.x-k8s.io";
const STATE: Gauge = Gauge {
    name: "addon_state_since_timestamp_seconds",
    help: "Since when an Addon has been in its state in a cluster.",
};

pub struct Bindings {
    sources: Arc<Sources>,
    renderer: Renderer,
    memories: Memories,
}

impl Bindings {
    pub fn new(sources: Arc<Sources>) -> Self {
        Self { sources, renderer: Renderer::default(), memories: Memories::default() }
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
        let memory = self.memories.of(&binding.metadata.uid);
        observe::observe(binding, memory, view, &self.sources, &self.renderer).await
    }

    fn plan((snapshot, _): &Self::Snapshot, now: Timestamp) -> Plan<AddonBinding, Action> {
        plan::plan(snapshot, now)
    }

    async fn apply(&self, action: Action, (snapshot, hands): &Self::Snapshot, writer: &Writer) -> Result<()> {
        let mut memory = Memory { setback: None, ..snapshot.memory };
        if let (Action::Step(step), Some(hands), Some(site)) = (&action, hands, snapshot.site()) {
            match (apply::perform(step, snapshot, site, hands, writer, &self.renderer).await?, step) {
                (Ok(()), Step::Apply(all) | Step::ApplyCrds(all)) if all.iter().any(|index| site.is_repair(*index)) => {
                    tracing::info!("repaired drift");
                    memory.repaired = Some(Timestamp::now());
                }
                (Ok(()), _) => {}
                (Err(fault), _) => {
                    let (fault, earlier) = (fault.hiding(snapshot.secrets()), snapshot.memory.setback.as_ref());
                    let (digest, attempts) = (site.run.digest.clone(), earlier.map_or(0, |it| it.attempts) + 1);
                    memory.setback = Some(Setback { fault, digest, at: Timestamp::now(), attempts });
                }
            }
        }
        self.memories.keep(&snapshot.binding.metadata.uid, memory, Timestamp::now());
        Ok(())
    }
}
