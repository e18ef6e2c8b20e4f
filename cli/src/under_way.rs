//! The steps on a cluster's hosts that a pause cannot stop, because they have begun.
//!
//! They are read from the records that controllers write before they act, so one may have ended or be just too late.

use std::fmt::Debug;

use anyhow::Result;
use k8s_openapi::NamespaceResourceScope;
use kube::api::{Api, ListParams};
use rudderpost_api::core::Machine;
use rudderpost_api::operation::Kind;
use rudderpost_api::{MetaExt, labels};
use rudderpost_runtime::Object;
use rudderpost_ssh::api::{HostState, RepairPhase, SSHHost, SSHHostRoll, SSHMachine, SSHRemediation, VisitStep};

use crate::target::Target;

/// A kind whose CRD is not installed has no objects.
async fn all<K: Object<Scope = NamespaceResourceScope> + Debug>(target: &Target, namespace: &str) -> Result<Vec<K>> {
    match Api::<K>::namespaced(target.client.clone(), namespace).list(&ListParams::default()).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(Vec::new()),
        listed => Ok(listed.map_err(|error| target.explain(error))?.items),
    }
}

pub async fn steps(target: &Target, namespace: &str, cluster: &str) -> Result<Vec<String>> {
    let (mut steps, ours) = (Vec::new(), Some(cluster));
    for machine in all::<Machine>(target, namespace).await?.iter().filter(|it| it.spec.cluster_name == cluster) {
        let name = machine.name();
        steps.extend(machine.operation().map(|operation| match operation.kind {
            Kind::Update if operation.is_under_way() => {
                format!(
                    "the update of Machine {name} runs to its end on the host; its Node stays cordoned until you resume"
                )
            }
            kind => format!("Machine {name} is in the middle of its {kind}, which goes no further until you resume"),
        }));
    }
    for holder in all::<SSHMachine>(target, namespace).await?.iter().filter(|it| it.label(labels::CLUSTER_NAME) == ours)
    {
        let starting =
            holder.spec.claim.as_ref().filter(|claim| claim.has_started() && holder.spec.provider_id.is_none());
        steps.extend(starting.map(|claim| format!("the bootstrap of SSHHost {} runs to its end", claim.host)));
    }
    for host in all::<SSHHost>(target, namespace).await? {
        if host.state() == HostState::Cleaning && host.spec.claim.as_ref().is_some_and(|claim| claim.cluster == cluster)
        {
            steps.push(format!("the cleaning of SSHHost {} runs to its end", host.name()));
        }
    }
    for roll in all::<SSHHostRoll>(target, namespace).await? {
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
        all::<SSHRemediation>(target, namespace).await?.iter().filter(|it| it.label(labels::CLUSTER_NAME) == ours)
    {
        let Some(progress) = &repair.spec.progress else { continue };
        let (host, action) = (&progress.host, progress.action);
        steps.extend(match progress.phase {
            RepairPhase::Failed | RepairPhase::Skipped => None,
            RepairPhase::Acting | RepairPhase::Booting => {
                Some(format!("the {action:?} of SSHHost {host} has been ordered, and takes its course"))
            }
            _ => Some(format!("SSHHost {host} is in the middle of a power cycle, and may stay off until you resume")),
        });
    }
    Ok(steps)
}
