use std::sync::Arc;

use rudderpost_api::MetaExt;
use rudderpost_api::core::{Machine, MachineDeployment, MachineSet};
use rudderpost_machines::Naming;
use rudderpost_machines::health::{HealthCheckState, is_requested};
use rudderpost_machines::local_data::RemovalGuard;
use rudderpost_runtime::{Result, View};

use super::{Member, Names, Snapshot, plan};
use crate::creation::{Providers, Sources};
use crate::ownership::{confirm_owner, observe_cluster};

/// Lets a pause or a new size take effect in the middle of a large scale-up.
const CREATIONS_PER_PASS: usize = 20;

pub async fn observe(set: Arc<MachineSet>, view: &View) -> Result<Snapshot> {
    let cluster = &set.spec.cluster_name;
    let mut machines = plan::members(&set, view.list(cluster).await?);
    let answers = set.owner_name::<MachineDeployment>().is_none();
    let remediates = answers && machines.iter().any(|it| is_requested(it));
    let takes = machines.iter().any(|it| (answers && it.open_request().is_some()) || plan::is_incoming(&set, it));
    // The count decides what is created, and the annotations what is deleted: neither may come from a lagging cache.
    let (desired, alive) =
        (plan::desired(&set, &machines), machines.iter().filter(|machine| !machine.is_deleting()).count());
    if machines.len() < desired || alive > desired || remediates || takes || (set.is_deleting() && machines.is_empty())
    {
        machines = plan::members(&set, view.list_live::<Machine>(cluster).await?);
        // After the list: a deployment retires a set before it deletes a Machine there, which must not be made anew.
        view.confirm(&*set).await?;
    }
    if machines.iter().any(|machine| machine.controller().is_none()) {
        confirm_owner(view, &*set).await?;
    }
    let missing = plan::desired(&set, &machines).saturating_sub(machines.len()).min(CREATIONS_PER_PASS);
    let names = match Naming::new(set.spec.machine_naming.as_ref(), ".machineSet.name", set.name(), cluster) {
        Ok(naming) => Names::observe(&set, &naming, missing, view).await?,
        Err(_) => Names::default(),
    };
    let may_remove = !set.is_deleting() && (remediates || machines.len() > plan::desired(&set, &machines));
    let guard = if may_remove { RemovalGuard::observe(view, &machines) } else { RemovalGuard::default() };
    // A set that is going needs no provider, so that a missing CRD or template cannot hold it.
    let mut members = Vec::new();
    for machine in machines {
        let providers = match set.is_deleting() {
            true => Providers::default(),
            false => Providers::observe(&machine.spec, view).await?,
        };
        members.push(Member { providers, machine });
    }
    let sources = Sources::observe(&set.spec.template.spec, view).await;
    let oversight = if remediates { Some(HealthCheckState::observe(view).await?) } else { None };
    Ok(Snapshot { cluster: observe_cluster(view, &*set).await?, members, sources, names, oversight, guard, set })
}
