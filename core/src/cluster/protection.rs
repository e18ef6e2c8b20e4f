//! Tells the admission policies which objects a protected Cluster uses.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::MetaExt;
use rudderpost_api::annotations::RETIRED;
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::protection::{PARTS_ANNOTATION, ProtectedParts, is_protected, is_unlocked, mark};
use rudderpost_api::core::{Cluster, MachineHealthCheck, MachineSet, MachineSpec};
use rudderpost_api::meta::{ObjectRef, group_of};
use rudderpost_api::secrets::{Purpose, named_in};
use rudderpost_runtime::{Change, Object, Plan, Result, View, metadata};

use super::{Action, Snapshot};
use crate::provider::Referenced;

/// Empty for a Cluster that is not protected, and was not in its last pass.
#[derive(Default)]
pub struct Protection {
    parts: ProtectedParts,
    checks: Vec<Arc<MachineHealthCheck>>,
    /// Those among the parts, and among the last pass's, that exist.
    providers: Vec<ProviderObject>,
    /// Likewise, with nothing but their metadata.
    secrets: Vec<Secret>,
}

pub async fn observe(snapshot: &Snapshot, view: &View) -> Result<Protection> {
    let cluster = &*snapshot.cluster;
    let mut found = Protection::default();
    if !is_protected(cluster) && cluster.annotation(PARTS_ANNOTATION).is_none() {
        return Ok(found);
    }
    found.checks = view.list(cluster.name()).await?;
    let earlier = ProtectedParts::of(cluster);
    let (earlier_secrets, earlier_providers): (Vec<_>, Vec<_>) =
        earlier.references().partition(ObjectRef::is::<Secret>);
    let mut secrets = HashSet::new();
    if is_protected(cluster) {
        found.parts.extend(providers_in_use(snapshot, &found.checks));
        secrets.extend(secrets_in_use(snapshot));
    }
    for reference in found.parts.references().chain(earlier_providers).collect::<HashSet<_>>() {
        let is_part = found.parts.contains(&reference);
        match view.provider(&reference).await {
            Ok(Some(object)) => {
                let named = named_in(&object.object.data["spec"]).into_iter();
                secrets.extend(named.filter(|it| is_part && it.is::<Secret>()));
                found.providers.push(object);
            }
            // Its owner reports that. It may name any of the Secrets that were in use before.
            Err(_) if is_part => secrets.extend(earlier_secrets.iter().cloned()),
            _ => {}
        }
    }
    for reference in secrets.iter().chain(&earlier_secrets).collect::<HashSet<_>>() {
        // A text that only looks like a Secret's name may be a password, so only those that exist are listed.
        if let Some(metadata) = view.secret_metadata(&reference.name).await? {
            found.parts.extend(secrets.get(reference).cloned());
            found.secrets.push(Secret { metadata, ..Default::default() });
        }
    }
    Ok(found)
}

/// The user's own objects, as opposed to those that a controller makes and deletes.
fn is_declared(object: &impl MetaExt) -> bool {
    object.controller().is_none() && !object.is_deleting() && !is_unlocked(object)
}

fn providers_in_use(snapshot: &Snapshot, checks: &[Arc<MachineHealthCheck>]) -> Vec<ObjectRef> {
    let Snapshot { cluster, control_plane, deployments, sets, pools, machines, .. } = snapshot;
    let deployments = || deployments.iter().filter(|it| is_declared(&***it));
    // A deployment's earlier sets create no Machines, so they need their templates no longer.
    let creates = |set: &&Arc<MachineSet>| {
        let is_active = set.annotation(RETIRED).is_none() && set.spec.replicas != Some(0);
        is_declared(&***set) || (is_active && deployments().any(|owner| set.is_controlled_by(&**owner)))
    };
    let specs = (deployments().map(|it| &it.spec.template.spec))
        .chain(pools.iter().filter(|it| is_declared(&***it)).map(|it| &it.spec.template.spec))
        .chain(sets.iter().filter(creates).map(|it| &it.spec.template.spec))
        .chain(machines.iter().filter(|it| is_declared(&***it)).map(|it| &it.spec));
    let of_machines = specs.flat_map(|MachineSpec { infrastructure_ref, bootstrap, .. }| {
        [Some(infrastructure_ref.clone()), bootstrap.config_ref.clone()]
    });
    let remediations = checks.iter().filter(|it| is_declared(&***it)).map(|check| {
        let template = check.spec.remediation.as_ref()?.template_ref.clone()?;
        Some(ObjectRef { api_group: group_of(&template.api_version).into(), kind: template.kind, name: template.name })
    });
    let control_plane = control_plane.as_ref().and_then(Referenced::object);
    let own = [
        cluster.spec.infrastructure_ref.clone(),
        cluster.spec.control_plane_ref.clone(),
        control_plane.and_then(|it| it.field("/spec/machineTemplate/spec/infrastructureRef")),
    ];
    own.into_iter().chain(of_machines).chain(remediations).flatten().collect()
}

/// Those that no provider's object names.
fn secrets_in_use(Snapshot { cluster, deployments, sets, machines, .. }: &Snapshot) -> Vec<ObjectRef> {
    let templates =
        deployments.iter().map(|it| &it.spec.template.spec).chain(sets.iter().map(|it| &it.spec.template.spec));
    let specs = templates.chain(machines.iter().filter(|it| is_declared(&***it)).map(|it| &it.spec));
    let users_data = specs.filter(|it| it.bootstrap.config_ref.is_none()).filter_map(|it| it.bootstrap.data());
    let own = Purpose::ALL.map(|purpose| purpose.secret_name(cluster.name()));
    users_data.map(str::to_owned).chain(own).map(ObjectRef::to::<Secret>).collect()
}

pub fn plan(plan: &mut Plan<Cluster, Action>, snapshot: &Snapshot) {
    let Snapshot { cluster, control_plane, deployments, sets, pools, machines, protection, .. } = snapshot;
    let is_on = is_protected(&**cluster);
    // Deleting the Cluster would destroy a member that has a protection of its own.
    let control_plane = control_plane.as_ref().and_then(Referenced::object);
    let has_protected_member =
        deployments.iter().any(|it| is_protected(&**it)) || control_plane.is_some_and(|it| is_protected(&it.object));
    mark(&mut plan.object.metadata, has_protected_member && !cluster.is_deleting());
    match is_on {
        true => metadata::set_annotation(&mut plan.object.metadata, PARTS_ANNOTATION, &protection.parts.to_text()),
        false if cluster.annotation(PARTS_ANNOTATION).is_none() => return,
        false => metadata::remove_annotation(&mut plan.object.metadata, PARTS_ANNOTATION),
    }
    let is_part = |reference| protection.parts.contains(&reference);
    let providers = protection
        .providers
        .iter()
        .filter_map(|it| Change::of_provider(it, |meta| mark(meta, is_part(it.reference()))));
    let secrets = protection.secrets.iter().filter_map(|secret| {
        Change::of(secret, |it| mark(&mut it.metadata, is_part(ObjectRef::to::<Secret>(secret.name()))))
    });
    let members = [
        marks(deployments, is_on),
        marks(sets, is_on),
        marks(pools, is_on),
        marks(machines, is_on),
        marks(&protection.checks, is_on),
    ];
    // Two changes to one object would conflict, and the first brings another pass.
    let is_free = |change: &Change| {
        !plan.actions.iter().any(|action| matches!(action, Action::Own(own) if own.target() == change.target()))
    };
    let changes: Vec<_> = providers.chain(secrets).chain(members.into_iter().flatten()).filter(is_free).collect();
    // A label that is left over could hold up a deletion, while a missing one must not hold up other work.
    let position = if is_on { plan.actions.len() } else { 0 };
    plan.actions.splice(position..position, changes.into_iter().map(Action::Mark));
}

fn marks<K: Object>(members: &[Arc<K>], is_protected: bool) -> Vec<Change> {
    let declared = members.iter().filter(|it| it.controller().is_none());
    declared.filter_map(|it| Change::of(&**it, |member| mark(member.meta_mut(), is_protected))).collect()
}
