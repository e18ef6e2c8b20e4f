//! Which MachineSets are a deployment's, which of them is current, and what each should look like.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
use kube::core::{ObjectMeta, Selector, SelectorExt};
use rudderpost_api::core::{MachineDeployment, MachineSet, MachineSetSpec, MachineSpec};
use rudderpost_api::meta::{ObjectRef, TemplateMetadata};
use rudderpost_api::selector::LabelSelector;
use rudderpost_api::{MetaExt, annotations, finalizers, labels};
use rudderpost_machines as machines;
use rudderpost_runtime::metadata;

use super::pace::Pace;
use crate::ownership::adopt;
use crate::replicas;

/// A deployment's annotations that describe the deployment alone.
const NOT_INHERITED: [&str; 11] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "cluster.x-k8s.io/conversion-data",
    "argocd.argoproj.io/tracking-id",
    annotations::REVISION,
    annotations::REVISION_HISTORY,
    annotations::FAILED_STARTS,
    annotations::NEXT_MACHINE,
    annotations::MADE_AFTER,
    annotations::RETIRED,
    annotations::OUTGROWN,
    annotations::INCOMING,
];
/// How many earlier revisions of a set are remembered.
const HISTORY: usize = 100;

fn label_selector(deployment: &MachineDeployment) -> LabelSelector {
    let spec = &deployment.spec;
    replicas::effective_selector(
        spec.selector.as_ref(),
        &spec.cluster_name,
        (labels::DEPLOYMENT_NAME, deployment.name()),
    )
}

fn template_metadata(deployment: &MachineDeployment) -> TemplateMetadata {
    let mut wanted = deployment.spec.template.metadata.clone().unwrap_or_default();
    wanted.labels.insert(labels::CLUSTER_NAME.into(), deployment.spec.cluster_name.clone());
    wanted.labels.insert(labels::DEPLOYMENT_NAME.into(), deployment.name().into());
    wanted
}

pub fn selector(deployment: &MachineDeployment) -> Result<Selector, String> {
    replicas::checked_selector(&label_selector(deployment), &template_metadata(deployment).labels)
}

/// The sets that the deployment controls, and the ownerless ones that its selector matches, oldest first.
pub fn members(deployment: &MachineDeployment, mut sets: Vec<Arc<MachineSet>>) -> Vec<Arc<MachineSet>> {
    let selector = selector(deployment).ok().filter(|_| !deployment.is_deleting());
    let matches = |set: &MachineSet| selector.as_ref().is_some_and(|it| it.matches(kube::ResourceExt::labels(set)));
    sets.retain(|set| {
        set.is_controlled_by(deployment) || (set.controller().is_none() && !set.is_deleting() && matches(set))
    });
    sets.sort_by_key(|set| set.created());
    sets
}

/// The set that creates Machines, if it exists yet. While rollouts are paused it stays what it was.
pub fn current<'a>(
    deployment: &MachineDeployment,
    sets: &'a [Arc<MachineSet>],
    now: Timestamp,
) -> Option<&'a MachineSet> {
    let living = sets.iter().map(Arc::as_ref).filter(|set| !set.is_deleting());
    if deployment.spec.paused == Some(true) {
        return living.max_by_key(|set| revision(*set));
    }
    let matching = living.filter(|set| differences(deployment, set, now).is_empty());
    matching.min_by_key(|set| (Reverse(set.spec.replicas), Reverse(revision(*set))))
}

/// The deployment's size when it last wrote its sets. The sum of their own sizes may include a surge.
pub fn last_desired(sets: &[Arc<MachineSet>]) -> Option<i32> {
    let noted = sets.iter().max_by_key(|set| revision(&***set))?.annotation(annotations::DESIRED_REPLICAS);
    let sum = || sets.iter().filter_map(|set| set.spec.replicas).reduce(i32::saturating_add);
    noted.and_then(|text| text.parse().ok()).filter(|size| *size >= 0).or_else(sum)
}

/// Why a set is not the one for the deployment's template. Fields are compared, never hashes, so that a release with new
/// fields or defaults replaces nothing.
pub fn differences(deployment: &MachineDeployment, set: &MachineSet, now: Timestamp) -> Vec<String> {
    let mut found: Vec<String> = changed_fields(deployment, set).map(|(_, text)| text).collect();
    if is_due(deployment, set, now) {
        found.push("The MachineSet is older than the MachineDeployment's rollout.after".into());
    }
    if found.is_empty() && set.annotation(annotations::OUTGROWN).is_some() {
        found.push("The template was reverted after an in-place update had begun".into());
    }
    found
}

pub fn changed_fields(
    deployment: &MachineDeployment,
    set: &MachineSet,
) -> impl Iterator<Item = (&'static str, String)> {
    std::iter::zip(fixed_fields(&set.spec.template.spec), fixed_fields(&deployment.spec.template.spec))
        .filter(|(has, wanted)| has != wanted)
        .map(|((field, has), (_, wanted))| {
            let [has, wanted] = [has, wanted].map(|value| value.unwrap_or_else(|| "unset".into()));
            (field, format!("{field} is {has}, but the MachineDeployment's is {wanted}"))
        })
}

/// A difference that no update in place could make up for.
pub fn fixed_difference(deployment: &MachineDeployment, set: &MachineSet) -> Option<String> {
    changed_fields(deployment, set)
        .find(|(field, _)| !["version", "bootstrap.configRef"].contains(field))
        .map(|it| it.1)
}

/// Whether `rollout.after` asks for the set's Machines to be replaced.
pub fn is_due(deployment: &MachineDeployment, set: &MachineSet, now: Timestamp) -> bool {
    // The API server's clock may be behind ours, and a set made for this very time must not look older than it.
    let made_after = set.annotation(annotations::MADE_AFTER).and_then(|text| text.parse().ok());
    let made = set.created().max(made_after.unwrap_or(Timestamp::MIN));
    rollout_after(deployment).is_some_and(|after| made < after && after <= now)
}

pub fn rollout_after(deployment: &MachineDeployment) -> Option<Timestamp> {
    Some(deployment.spec.rollout.as_ref()?.after.as_ref()?.0)
}

fn fixed_fields(spec: &MachineSpec) -> [(&'static str, Option<String>); 5] {
    let reference = |reference: &ObjectRef| format!("{} {}", reference.group_kind(), reference.name);
    [
        ("version", spec.version.as_ref().map(ToString::to_string)),
        ("bootstrap.configRef", spec.bootstrap.config_ref.as_ref().map(reference)),
        ("bootstrap.dataSecretName", spec.bootstrap.data().map(str::to_owned)),
        ("infrastructureRef", Some(reference(&spec.infrastructure_ref))),
        ("failureDomain", spec.failure_domain.clone()),
    ]
}

/// Of a set, or of a deployment, which has that of its current set.
pub fn revision(object: &impl MetaExt) -> u64 {
    object.annotation(annotations::REVISION).and_then(|text| text.parse().ok()).unwrap_or(0)
}

/// The name follows from the template and the revision, so a creation that is repeated cannot make a second set.
pub fn new_set(deployment: &MachineDeployment, revision: u64, now: Timestamp) -> MachineSet {
    let fields: Vec<String> =
        fixed_fields(&deployment.spec.template.spec).into_iter().map(|(_, value)| value.unwrap_or_default()).collect();
    let hash = labels::fnv1a(fields.join("\n").as_bytes());
    let uid = deployment.metadata.uid.as_deref().unwrap_or_default();
    let suffix = machines::suffix(labels::fnv1a(format!("{uid} {revision} {hash}").as_bytes()));
    let mut meta = ObjectMeta {
        name: Some(machines::Naming::after(deployment.name()).name(&suffix)),
        namespace: deployment.metadata.namespace.clone(),
        ..Default::default()
    };
    metadata::set_label(&mut meta, labels::TEMPLATE_HASH, &format!("{hash}-{suffix}"));
    if let Some(after) = rollout_after(deployment).filter(|after| *after <= now) {
        metadata::set_annotation(&mut meta, annotations::MADE_AFTER, &after.to_string());
    }
    metadata::add_finalizer(&mut meta, finalizers::MACHINE_SET);
    let (cluster_name, template) = (deployment.spec.cluster_name.clone(), deployment.spec.template.clone());
    MachineSet { metadata: meta, spec: MachineSetSpec { cluster_name, template, ..Default::default() }, status: None }
}

/// Gives a set all that can change without replacing its Machines, but for its size. Only the current set, which is the
/// one that gets a `revision`, creates Machines.
pub fn update(set: &mut MachineSet, deployment: &MachineDeployment, pace: &Pace, revision: Option<u64>) {
    let (mut selector, mut for_machines) = (label_selector(deployment), template_metadata(deployment));
    if let Some(hash) = set.label(labels::TEMPLATE_HASH) {
        selector.match_labels.insert(labels::TEMPLATE_HASH.into(), hash.into());
        for_machines.labels.insert(labels::TEMPLATE_HASH.into(), hash.into());
    }
    let mut own = TemplateMetadata {
        labels: for_machines.labels.clone(),
        annotations: deployment.metadata.annotations.clone().unwrap_or_default(),
    };
    own.annotations.retain(|key, _| !NOT_INHERITED.contains(&key.as_str()));
    let earlier = self::revision(set);
    let mut note = |key: &str, value: String| own.annotations.insert(key.into(), value);
    note(annotations::REVISION, revision.unwrap_or(earlier).to_string());
    note(annotations::DESIRED_REPLICAS, pace.desired.to_string());
    note(annotations::MAX_REPLICAS, pace.most().to_string());
    if revision.is_none() {
        note(annotations::DISABLE_MACHINE_CREATE, "true".into());
        note(annotations::RETIRED, "true".into());
    } else if earlier > 0 && revision != Some(earlier) {
        let history = set.annotation(annotations::REVISION_HISTORY).into_iter().flat_map(|list| list.split(','));
        let history: Vec<String> = history.map(str::to_owned).chain([earlier.to_string()]).collect();
        let recent = history[history.len().saturating_sub(HISTORY)..].join(",");
        metadata::set_annotation(&mut set.metadata, annotations::REVISION_HISTORY, &recent);
    }
    metadata::propagate(&mut set.metadata, &own);
    metadata::remove_annotation(&mut set.metadata, annotations::INCOMING);
    adopt(&mut set.metadata, deployment);

    let (spec, wanted) = (&mut set.spec, &deployment.spec);
    (spec.selector, spec.template.metadata) = (Some(selector), Some(for_machines));
    (spec.machine_naming, spec.deletion) = (wanted.machine_naming.clone(), wanted.deletion.clone());
    replicas::update_in_place(&mut spec.template.spec, &wanted.template.spec);
}
