//! The steps on a cluster's hosts that a pause cannot stop, because they have begun.
//!
//! They are read from the records that controllers write before they act, so one may have ended or be just too late.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use kube::Client;
use rudderpost_api::{MetaExt, labels};
use rudderpost_runtime::Object;

use crate::api::{HostState, RepairPhase, SSHHost, SSHHostRoll, SSHMachine, SSHRemediation, VisitStep};
use crate::stored;

/// A kind whose CRD is not installed has no objects.
async fn all<K: Object<Scope = NamespaceResourceScope> + Debug>(
    client: &Client,
    namespace: &str,
) -> kube::Result<Vec<K>> {
    match stored::list(client, namespace).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(Vec::new()),
        listed => listed,
    }
}

pub async fn steps(client: &Client, namespace: &str, cluster: &str) -> kube::Result<Vec<String>> {
    let (mut steps, ours) = (Vec::new(), Some(cluster));

    for holder in all::<SSHMachine>(client, namespace).await?.iter().filter(|it| it.label(labels::CLUSTER_NAME) == ours)
    {
        let starting =
            holder.spec.claim.as_ref().filter(|claim| claim.has_started() && holder.spec.provider_id.is_none());
        steps.extend(starting.map(|claim| format!("the bootstrap of SSHHost {} runs to its end", claim.host)));
    }
    for host in all::<SSHHost>(client, namespace).await? {
        if host.state() == HostState::Cleaning && host.spec.claim.as_ref().is_some_and(|claim| claim.cluster == cluster)
        {
            steps.push(format!("the cleaning of SSHHost {} runs to its end", host.name()));
        }
    }
    for roll in all::<SSHHostRoll>(client, namespace).await? {
        let visit = roll.visit().filter(|visit| visit.cluster.as_deref() == ours);
        steps.extend(visit.filter(|it| matches!(it.step, VisitStep::Script | VisitStep::Reboot)).map(|visit| {
            let step = format!("{:?}", visit.step).to_lowercase();
            format!(
                "the {step} of SSHHostRoll {} on SSHHost {} runs to its end, if it has begun",
                roll.name(),
                visit.host
            )
        }));
    }
    for repair in
        all::<SSHRemediation>(client, namespace).await?.iter().filter(|it| it.label(labels::CLUSTER_NAME) == ours)
    {
        let Some(progress) = &repair.spec.progress else { continue };
        let (host, action) = (&progress.host, progress.action);
        steps.extend(match progress.phase {
            RepairPhase::Failed | RepairPhase::Skipped => None,
            RepairPhase::Acting | RepairPhase::Booting => {
                Some(format!("the {action:?} of SSHHost {host} has been requested, and cannot be stopped"))
            }
            _ => Some(format!("SSHHost {host} is in the middle of a power cycle, and may stay off until you resume")),
        });
    }
    Ok(steps)
}
