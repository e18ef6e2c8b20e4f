//! Which MachineSets are a deployment's, which of them is current, and what each should look like.

use std::sync::Arc;

use jiff::Timestamp;
use kube::core::{ObjectMeta, Selector, SelectorExt};
use rudderpost_api::core::{MachineDeployment, MachineSet, MachineSetSpec, MachineSpec};
use rudderpost_api::meta::{ObjectRef, TemplateMetadata};
use rudderpost_api::selector::LabelSelector;
use rudderpost_api::{MetaExt, annotations, finalizers, labels};
use rudderpost_runtime::{machines, metadata};

use crate::ownership::adopt;
use crate::replicas;

/// A deployment's annotations that describe the deployment alone.
const NOT_INHERITED: [&str; 4] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "cluster.x-k8s.io/conversion-data",
    "argocd.argoproj.io/tracking-id",
    annotations::REVISION,
];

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

/// Why a set's Machines would have to be replaced. Fields are compared, never hashes, so that a release with new
/// fields or defaults replaces nothing.
pub fn differences(deployment: &MachineDeployment, set: &MachineSet, now: Timestamp) -> Vec<String> {
    let mut found: Vec<String> =
        std::iter::zip(fixed_fields(&set.spec.template.spec), fixed_fields(&deployment.spec.template.spec))
            .filter(|(has, wanted)| has != wanted)
            .map(|((field, has), (_, wanted))| {
                let [has, wanted] = [has, wanted].map(|value| value.unwrap_or_else(|| "unset".into()));
                format!("{field} is {has}, and the MachineDeployment's is {wanted}")
            })
            .collect();
    if rollout_after(deployment).is_some_and(|after| set.created() < after && after <= now) {
        found.push("It is from before the MachineDeployment's rollout.after".into());
    }
    found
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

pub fn revision(set: &MachineSet) -> u64 {
    set.annotation(annotations::REVISION).and_then(|text| text.parse().ok()).unwrap_or(0)
}

/// The name follows from the template and the revision, so a creation that is repeated cannot make a second set.
pub fn new_set(deployment: &MachineDeployment, revision: u64) -> MachineSet {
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
    metadata::add_finalizer(&mut meta, finalizers::MACHINE_SET);
    let (cluster_name, template) = (deployment.spec.cluster_name.clone(), deployment.spec.template.clone());
    MachineSet { metadata: meta, spec: MachineSetSpec { cluster_name, template, ..Default::default() }, status: None }
}

/// Gives a set all that can change without replacing its Machines. Only the current set, which is the one that gets
/// a `revision`, creates Machines.
pub fn update(set: &mut MachineSet, deployment: &MachineDeployment, size: i32, revision: Option<u64>) {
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
    match revision {
        Some(revision) => own.annotations.insert(annotations::REVISION.into(), revision.to_string()),
        None => {
            own.annotations.insert(annotations::REVISION.into(), self::revision(set).to_string());
            own.annotations.insert(annotations::DISABLE_MACHINE_CREATE.into(), "true".into())
        }
    };
    metadata::propagate(&mut set.metadata, &own);
    adopt(&mut set.metadata, deployment);

    let (spec, wanted) = (&mut set.spec, &deployment.spec);
    (spec.replicas, spec.selector, spec.template.metadata) = (Some(size), Some(selector), Some(for_machines));
    (spec.machine_naming, spec.deletion) = (wanted.machine_naming.clone(), wanted.deletion.clone());
    replicas::update_in_place(&mut spec.template.spec, &wanted.template.spec);
}
