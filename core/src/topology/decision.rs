//! From a class and a Cluster to the writes of one pass.

use std::collections::BTreeSet;

use rudderpost_api::core::topology::{
    DEFER_UPGRADE, HOLD_UPGRADE_SEQUENCE, SKIP_VERSION_CHECK, UPGRADE_CONCURRENCY, UPGRADE_THROUGH,
};
use rudderpost_api::meta::ObjectRef;
use rudderpost_api::{KubernetesVersion, MetaExt};
use rudderpost_class::{Class, Pins, digest};
use serde_json::{Value, json};

use super::edits::{Editor, Edits};
use super::observe::Observed;
use super::part::Part;
use super::render::{Renderer, Wanted};
use super::rotation;
use crate::upgrade::{self, Order, Steps, Workers};

pub fn target(observed: &Observed, class: &Class) -> Result<KubernetesVersion, String> {
    let target: KubernetesVersion =
        observed.topology.version.parse().map_err(|error| format!("spec.topology.version: {error}"))?;
    if !class.versions.is_empty() && !class.versions.contains(&target) {
        let listed = observed.sources.class.spec.kubernetes_versions.join(", ");
        return Err(format!("spec.topology.version: {target} is not among the class's kubernetesVersions: {listed}"));
    }
    Ok(target.normalized())
}

/// The workers of the result are those of `parts`, in that order.
pub fn upgrade_steps(observed: &Observed, class: &Class, parts: &[Part]) -> Result<Steps, String> {
    let (cluster, members, target) = (observed.cluster, observed.members, target(observed, class)?);
    let concurrency =
        cluster.annotation(UPGRADE_CONCURRENCY).map_or(Some(1), |it| it.trim().parse().ok().filter(|it| *it > 0));
    let concurrency =
        concurrency.ok_or_else(|| format!("the annotation {UPGRADE_CONCURRENCY} must be a number of at least 1"))?;
    let annotated =
        cluster.annotation(UPGRADE_THROUGH).unwrap_or_default().split(',').map(str::trim).filter(|it| !it.is_empty());
    let annotated: Result<Vec<KubernetesVersion>, _> = annotated.map(str::parse).collect();
    let annotated = annotated.map_err(|error| format!("the annotation {UPGRADE_THROUGH}: {error}"))?;
    let through = if class.versions.is_empty() { &annotated } else { &class.versions };
    let through: Vec<_> = through.iter().map(KubernetesVersion::normalized).collect();

    let (mut workers, mut held_kinds) = (Vec::new(), Vec::new());
    for part in parts {
        let Some(((kind, _), (entry, _))) = part.kind_and_label().zip(part.workers()) else { continue };
        let has = |key| entry.settings.metadata.as_ref().is_some_and(|it| it.annotations.contains_key(key));
        held_kinds.extend(has(HOLD_UPGRADE_SEQUENCE).then_some(kind));
        let name = observed.object_of(part)?.map(|it| it.object.name());
        let versions = match part {
            Part::Pool(..) => {
                members.pools.iter().find(|it| Some(it.name()) == name).and_then(|it| members.pool_versions(it))
            }
            _ => members
                .deployments
                .iter()
                .find(|it| Some(it.name()) == name)
                .and_then(|it| members.deployment_versions(it)),
        };
        let is_held = has(DEFER_UPGRADE) || held_kinds.contains(&kind);
        workers.push(Workers { kind, name: name.unwrap_or(&entry.name).into(), versions, is_held });
    }
    let order = Order {
        target: &target,
        through: &through,
        through_field: "the class's kubernetesVersions, or use `rudderpost upgrade cluster`",
        concurrency,
        may_lower: cluster.annotation(SKIP_VERSION_CHECK).is_some(),
        oldest_machine: members.oldest_worker(),
    };
    upgrade::plan(&order, members.control_plane_versions().as_ref(), &workers)
        .map_err(|cause| format!("spec.topology.version: {cause}"))
}

/// A topology whose variables are valid.
pub struct Resolved<'a> {
    observed: &'a Observed<'a>,
    renderers: Vec<Renderer<'a>>,
    target: KubernetesVersion,
    pins: Pins,
}

impl<'a> Resolved<'a> {
    pub fn new(observed: &'a Observed, class: &'a Class, parts: &[Part<'a>]) -> Result<Self, String> {
        let (Observed { cluster, topology, sources, record, .. }, mut pins) = (observed, Pins::default());
        let shared = class.variables.resolve(&topology.variables, &record.pins, &mut pins)?;
        let mut renderers = Vec::new();
        for part in parts.iter().copied() {
            let overrides =
                part.settings(topology).and_then(|it| it.variables.as_ref()).map_or(&[][..], |it| &it.overrides);
            let mut variables = shared.clone();
            variables.extend(class.variables.complete(
                overrides,
                &format!("{}.variables.overrides", part.path()),
                &record.pins,
                &mut pins,
            )?);
            renderers.push(Renderer { cluster, topology, sources, patches: &class.patches, part, variables });
        }
        Ok(Self { observed, renderers, target: target(observed, class)?, pins })
    }

    /// Stands for all that the cluster is to become, apart from its sizes. It stays the same throughout an upgrade.
    pub fn revision(&self) -> Result<String, String> {
        let mut bodies: Vec<Value> = Vec::new();
        for renderer in &self.renderers {
            let mut rendered = renderer.render(&rotation::first_names(renderer)?, &self.target)?;
            rendered.own.spec.as_object_mut().map(|spec| spec.remove("replicas"));
            bodies.extend(
                rendered
                    .slots
                    .iter()
                    .chain([&rendered.health_check])
                    .flatten()
                    .chain([&rendered.own])
                    .map(Wanted::body),
            );
        }
        Ok(digest(&json!(bodies)))
    }

    /// `settled` are the objects whose spec the API server would leave as it is.
    pub fn all_edits(&self, steps: &Steps, settled: &BTreeSet<ObjectRef>) -> Result<Edits, String> {
        let (mut editor, mut workers) = (Editor::new(self.observed, settled), steps.workers.iter());
        for renderer in &self.renderers {
            let version = match renderer.part {
                Part::Infrastructure => Some(&self.target),
                Part::ControlPlane => steps.control_plane.as_ref(),
                _ => workers.next().and_then(Option::as_ref),
            };
            editor.update(renderer, version.map(KubernetesVersion::normalized).as_ref(), &self.target)?;
        }
        let mut edits = editor.finish()?;
        edits.record.pins = self.pins.clone();
        Ok(edits)
    }

    /// For a cluster that waits for its wave.
    pub fn sizes_alone(&self) -> Result<Edits, String> {
        let none = BTreeSet::new();
        let mut editor = Editor::new(self.observed, &none);
        for renderer in &self.renderers {
            editor.resize(renderer)?;
        }
        Ok(editor.into_edits())
    }
}
