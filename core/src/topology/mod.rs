//! Makes a Cluster's objects from its ClusterClass. It is a step of the Cluster's own pass.
//!
//! ```text
//! class, templates --.                                        .--> dry run --> record --> writes
//! variables ---------+--> rendering <-- names, versions <--.  |
//!                            '--> edits <-- the objects that exist
//! ```
//!
//! Whatever fails up to the dry run changes nothing.

mod decision;
mod dry_run;
mod edits;
mod fields;
mod observe;
mod part;
mod record;
mod removal;
mod render;
mod report;
mod rotation;
mod settings;
mod takeover;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use rudderpost_api::core::topology::{ADMITTED_REVISION, RECONCILE_FAILED, Topology};
use rudderpost_api::core::{Cluster, ClusterClass};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_class::Class;
use rudderpost_runtime::{Error, Memo, Outcome, Result, View};

use self::decision::Resolved;
use self::edits::Edits;
pub use self::edits::Write;
pub use self::observe::ClassSources;
use self::observe::Observed;
use self::part::Part;
use self::record::Record;
pub use self::report::plan;
use crate::members::Members;
use crate::ownership::confirm_owner;
use crate::upgrade::Steps;

#[derive(Default)]
pub struct Topologies {
    classes: Memo<Arc<Result<Class, String>>>,
    /// Most passes over a Cluster are for its Machines' status, and find nothing that a rendering depends on changed.
    decisions: Memo<Arc<Decision>>,
    /// For a plan, which shows what a change does once its turn has come.
    ignores_waves: bool,
}

pub struct Decision {
    edits: Edits,
    /// The text of `edits.record`.
    record: String,
    revision: Option<String>,
    waits_for_turn: bool,
}

pub struct TopologySnapshot {
    pub sources: Option<ClassSources>,
    /// The error is why nothing is changed.
    decided: Result<(Arc<Decision>, Steps), Outcome>,
}

fn failure(message: String) -> Error {
    Error::Stalled { reason: RECONCILE_FAILED, message }
}

impl Topologies {
    pub fn ignoring_waves() -> Self {
        Self { ignores_waves: true, ..Default::default() }
    }

    /// Fails only if the pass is to be repeated, so that the rest of the Cluster's status never depends on its class.
    pub async fn observe(
        &self,
        cluster: &Cluster,
        topology: &Topology,
        members: &Members,
        view: &View,
    ) -> Result<TopologySnapshot> {
        let name = &topology.class_ref.name;
        let stopped = |outcome| Ok(TopologySnapshot { sources: None, decided: Err(outcome) });
        if cluster.is_deleting() {
            return stopped(Outcome::Done);
        } else if topology
            .class_ref
            .namespace
            .as_ref()
            .is_some_and(|it| Some(it) != cluster.metadata.namespace.as_ref())
        {
            let message =
                "spec.topology.classRef.namespace: no reference leaves its namespace. Apply the class in the Cluster's";
            return stopped(Outcome::stalled(RECONCILE_FAILED, message));
        }
        let Some(class) = view.get::<ClusterClass>(name).await? else {
            let message = format!("ClusterClass {name} does not exist. Create it, or correct spec.topology.classRef");
            return stopped(Outcome::waiting(report::CLASS_NOT_RECONCILED, message));
        };
        let checked = self
            .classes
            .get(view, &class.metadata, &[], String::new(), async { Ok(Arc::new(Class::check(&class.spec))) })
            .await?;
        let sources = ClassSources::observe(class, view).await;
        let decided = match (&*checked, &sources.fault) {
            (Err(cause), _) => Err(Outcome::stalled(
                report::CLASS_NOT_RECONCILED,
                format!("ClusterClass {name} is not valid: {cause}"),
            )),
            (_, Some(cause)) => {
                Err(Outcome::waiting(report::CLASS_NOT_RECONCILED, format!("ClusterClass {name}: {cause}")))
            }
            (Ok(class), None) => match self.decide(cluster, topology, &sources, class, members, view).await {
                Ok(decided) => Ok(decided),
                Err(error @ Error::Stale(_)) => return Err(error),
                Err(Error::Stalled { reason, message }) => {
                    Err(Outcome::stalled(reason, format!("The topology changes nothing, because {message}")))
                }
                Err(error) => Err(Outcome::waiting(RECONCILE_FAILED, error.to_string())),
            },
        };
        Ok(TopologySnapshot { sources: Some(sources), decided })
    }

    async fn decide(
        &self,
        cluster: &Cluster,
        topology: &Topology,
        sources: &ClassSources,
        class: &Class,
        members: &Members,
        view: &View,
    ) -> Result<(Arc<Decision>, Steps)> {
        let record = Record::of(cluster).map_err(failure)?;
        let mut observed = Observed { cluster, topology, sources, members, record, objects: Default::default() };
        observed.read_objects(view).await?;
        let parts = Part::all(topology, &sources.class.spec).map_err(failure)?;
        let steps = decision::upgrade_steps(&observed, class, &parts).map_err(failure)?;
        let work = async {
            let resolved = Resolved::new(&observed, class, &parts).map_err(failure)?;
            self.decide_anew(&observed, &resolved, &steps, view).await.map(Arc::new)
        };
        let decision = self.decisions.get(view, &cluster.metadata, &[], fingerprint(&observed, &steps), work).await?;
        let may_go_back = decision.waits_for_turn && decision.revision == observed.record.earlier_revision;
        if !decision.edits.writes.is_empty() || decision.edits.outcome != Outcome::Done || may_go_back {
            self.decisions.forget(&cluster.metadata);
        }
        Ok((decision, steps))
    }

    async fn decide_anew(
        &self,
        observed: &Observed<'_>,
        resolved: &Resolved<'_>,
        steps: &Steps,
        view: &View,
    ) -> Result<Decision> {
        let Observed { cluster, sources, members, record, .. } = observed;
        let mut edits = resolved.all_edits(steps, &BTreeSet::new()).map_err(failure)?;
        let settled = dry_run::check(observed, &edits.writes, view).await?;
        if !settled.is_empty() {
            edits = resolved.all_edits(steps, &settled).map_err(failure)?;
        }
        let has_waves = sources.class.spec.rollout.is_some() && !self.ignores_waves;
        let revision = has_waves.then(|| resolved.revision()).transpose().map_err(failure)?;
        let has_servers =
            cluster.control_plane_initialized() || members.machines.iter().any(|it| it.spec.provider_id.is_some());
        // A cluster on which a change has failed goes back at once, without an approval or a window.
        let has_failed = matches!(members.health(cluster, view.now()), Outcome::Stalled(_));
        let goes_back = has_failed && revision == record.earlier_revision;
        let waits_for_turn = has_servers
            && !goes_back
            && revision.as_deref().is_some_and(|it| {
                ![record.revision.as_deref(), cluster.annotation(ADMITTED_REVISION)].contains(&Some(it))
            })
            && (edits.has_changes || steps.progress.is_some());
        match waits_for_turn {
            true => edits = resolved.sizes_alone().map_err(failure)?,
            false if revision == record.revision => {}
            false => {
                let earlier = if has_failed { &record.earlier_revision } else { &record.revision };
                (edits.record.revision, edits.record.earlier_revision) = (revision.clone(), earlier.clone());
            }
        }
        // Its deletion with --cascade=orphan may not be in the cache yet.
        if !edits.writes.is_empty() {
            confirm_owner(view, *cluster).await?;
        }
        Ok(Decision { record: edits.record.to_text().map_err(failure)?, edits, revision, waits_for_turn })
    }
}

/// Stands for all that a decision depends on, besides the Cluster's spec.
fn fingerprint(Observed { cluster, sources, members, objects, .. }: &Observed, steps: &Steps) -> String {
    let mut hasher = DefaultHasher::new();
    let all = sources.templates.values().chain(objects.values()).map(|it| it.metadata());
    members.sets.iter().for_each(|set| set.metadata.uid.hash(&mut hasher));
    for meta in all.chain([&cluster.metadata, &sources.class.metadata]) {
        let owners = Vec::from_iter(meta.owner_references.iter().flatten().map(|it| &it.uid));
        (&meta.uid, meta.generation, &meta.labels, &meta.annotations, owners).hash(&mut hasher);
    }
    let plane =
        members.control_plane.as_ref().map(|it| (it.observed_generation(), it.replicas(), it.up_to_date_replicas()));
    let stages = (
        cluster.infrastructure_provisioned(),
        cluster.control_plane_initialized(),
        members.machines.iter().any(|it| it.spec.provider_id.is_some()),
    );
    (plane, stages, format!("{steps:?}")).hash(&mut hasher);
    hasher.finish().to_string()
}
