use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rudderpost_api::MetaExt;
use rudderpost_api::annotations::OUTGROWN;
use rudderpost_api::core::{Machine, MachineDeployment, MachineSet};
use rudderpost_machines::health::{HealthCheckState, is_requested, watching};
use rudderpost_machines::local_data::RemovalGuard;
use rudderpost_machines::updates::wants_edits;
use rudderpost_runtime::{Result, View};

use super::{Snapshot, sets};
use crate::creation::{Providers, Sources};
use crate::ownership::{confirm_owner, observe_cluster};

pub async fn observe(deployment: Arc<MachineDeployment>, view: &View) -> Result<Snapshot> {
    let name = &deployment.spec.cluster_name;
    let of_sets = |sets: &[Arc<MachineSet>], mut machines: Vec<Arc<Machine>>| {
        machines.retain(|machine| sets.iter().any(|set| machine.is_controlled_by(&**set)));
        machines
    };
    let mut sets = sets::members(&deployment, view.list(name).await?);
    let mut machines = of_sets(&sets, view.list(name).await?);
    let is_settled = matches!(&sets[..], [only] if !only.is_deleting() && sets::differences(&deployment, only, view.now()).is_empty());
    let remediates = machines.iter().any(|machine| is_requested(machine));
    let is_settled = is_settled && machines.iter().all(|it| it.open_request().is_none() && !wants_edits(it));
    // With one settled set, all that can follow is a new size for it, and it counts for itself.
    if !is_settled || remediates || deployment.is_deleting() {
        // The sets come first: one that has caught up with its spec has made all its writes before that.
        sets = sets::members(&deployment, view.list_live(name).await?);
        machines = of_sets(&sets, view.list_live(name).await?);
        view.confirm(&*deployment).await?;
    } else if sets.iter().any(|set| set.spec.replicas != deployment.spec.replicas) {
        view.confirm(&*deployment).await?;
    }
    if sets.iter().any(|set| set.controller().is_none()) {
        confirm_owner(view, &*deployment).await?;
    }
    let cluster = observe_cluster(view, &*deployment).await?;
    let template =
        sets::current(&deployment, &sets, view.now()).map_or(&deployment.spec.template, |it| &it.spec.template);
    let sources = Sources::observe(&template.spec, view).await;
    let oversight = if remediates { Some(HealthCheckState::observe(view).await?) } else { None };
    let outage = cluster.as_ref().filter(|_| !is_settled).and_then(|cluster| watching(view, cluster).err());
    let (mut providers, mut staged) = (BTreeMap::new(), BTreeSet::new());
    let in_place =
        sources.templates.infrastructure.as_ref().is_some_and(|it| it.update_policy().in_place == Some(true))
            || sets.iter().any(|set| set.annotation(OUTGROWN).is_some());
    for machine in
        machines.iter().filter(|it| (in_place || wants_edits(it)) && !is_settled && !deployment.is_deleting())
    {
        providers.insert(machine.name().to_owned(), Providers::observe(&machine.spec, view).await?);
        if let Some(update) = machine.operation().and_then(|operation| operation.update) {
            staged.extend(view.provider(&update.config).await?.map(|_| machine.name().to_owned()));
        }
    }
    let may_remove = (!is_settled || remediates) && !deployment.is_deleting();
    let guard = if may_remove { RemovalGuard::observe(view, &machines) } else { RemovalGuard::default() };
    Ok(Snapshot { deployment, cluster, sets, machines, sources, providers, staged, oversight, outage, guard })
}
