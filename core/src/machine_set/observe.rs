use std::sync::Arc;

use rudderpost_api::MetaExt;
use rudderpost_api::core::{Machine, MachineSet, MachineSpec};
use rudderpost_runtime::{Result, View};

use super::{Member, Providers, Snapshot, plan};
use crate::ownership::{confirm_owner, observe_cluster};

pub async fn observe(set: Arc<MachineSet>, view: &View) -> Result<Snapshot> {
    let cluster = &set.spec.cluster_name;
    let mut machines = plan::members(&set, view.list(cluster).await?);
    // The count decides what is created, and the annotations what is deleted: neither may come from a lagging cache.
    let (desired, alive) =
        (plan::desired(&set, &machines), machines.iter().filter(|machine| !machine.is_deleting()).count());
    if machines.len() < desired || alive > desired || (set.is_deleting() && machines.is_empty()) {
        machines = plan::members(&set, view.list_live::<Machine>(cluster).await?);
    }
    if machines.iter().any(|machine| machine.controller().is_none()) {
        confirm_owner(view, &*set).await?;
    }
    // A set that is going needs no provider, so that a missing CRD or template cannot hold it.
    let read = async |spec: &MachineSpec| {
        if set.is_deleting() { Ok(Providers::default()) } else { providers(spec, view).await }
    };
    let mut members = Vec::new();
    for machine in machines {
        members.push(Member { providers: read(&machine.spec).await?, machine });
    }
    let templates = read(&set.spec.template.spec).await?;
    Ok(Snapshot { cluster: observe_cluster(view, &*set).await?, members, templates, set })
}

async fn providers(spec: &MachineSpec, view: &View) -> Result<Providers> {
    let config = match &spec.bootstrap.config_ref {
        Some(reference) => view.provider(reference).await?,
        None => None,
    };
    Ok(Providers { infrastructure: view.provider(&spec.infrastructure_ref).await?, config })
}
