//! Stops the controllers from acting on a cluster, and lets them act again.

use std::time::Duration;

use anyhow::{Result, bail};
use kube::api::{Patch, PatchParams};
use rudderpost_api::annotations::{AWAITING_TAKEOVER, EPOCH, FENCED, PAUSE_REASON};
use rudderpost_api::condition::{NODE_READY, PAUSED};
use rudderpost_api::core::{Cluster, Machine};
use rudderpost_api::operation::Kind;
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_ops_inspect::tree::{Branch, Reader, Role};
use rudderpost_ops_management::Target;
use rudderpost_ops_providers::host_pools;
use serde_json::{Value, json};
use tokio::time::Instant;

/// A manager that runs confirms within a second or two.
const CONFIRMATION_TIMEOUT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(250);

/// Returns whether the Cluster was paused already.
pub async fn pause(target: &Target, name: &str, reason: Option<String>) -> Result<bool> {
    let before: Cluster = target.get(&target.namespace, name).await?;
    // Pausing again without a reason keeps the first one's. One that a resume with kubectl has left behind goes.
    let kept = before.annotation(PAUSE_REASON).filter(|_| before.is_paused());
    let reason = reason.as_deref().or(kept).filter(|reason| !reason.is_empty());
    let tree = set_paused(target, name, json!(true), json!({PAUSE_REASON: reason})).await?;
    for machine in tree.iter().flat_map(Branch::machines).filter(|machine| machine.is_deleting()) {
        target.ui.warn(format_args!("{} is already being deleted; that continues when you resume", machine.reference));
    }
    running_steps(target, name).await?.into_iter().for_each(|step| target.ui.warn(step));
    Ok(before.is_paused())
}

/// What a pause cannot stop, because it has begun.
async fn running_steps(target: &Target, cluster: &str) -> Result<Vec<String>> {
    let machines: Vec<Machine> = target.list(&target.namespace, None).await?;
    let step = |machine: &Machine| {
        let (name, operation) = (machine.name(), machine.operation()?);
        Some(match operation.kind {
            Kind::Update if operation.is_under_way() => format!(
                "the update of Machine {name} runs to its end on the host; its Node stays cordoned until you resume"
            ),
            kind => format!("the {kind} of Machine {name} has begun, and continues only when you resume"),
        })
    };
    let mut steps: Vec<_> = machines.iter().filter(|it| it.spec.cluster_name == cluster).filter_map(step).collect();
    for pool in host_pools() {
        let on_hosts = pool.running_steps(&target.client, &target.namespace, cluster).await;
        steps.extend(on_hosts.map_err(|error| target.explain(error))?);
    }
    Ok(steps)
}

/// Returns whether the Cluster was paused.
pub async fn resume(target: &Target, name: &str, force: bool) -> Result<bool> {
    let before: Cluster = target.get(&target.namespace, name).await?;
    if let Some(why) = before.annotation(FENCED) {
        bail!(
            "Cluster {name} is fenced ({why}), and another management cluster may manage it. Finish the interrupted \
             `rudderpost move`, `restore`, `adopt` or `release` by running it again. `rudderpost move --abort` takes a \
             move back"
        );
    }
    let mut annotations = json!({PAUSE_REASON: null});
    if before.annotation(AWAITING_TAKEOVER).is_some() {
        let epoch = rudderpost_ops_transfer::take_over(target, &before, force).await?;
        annotations = json!({PAUSE_REASON: null, AWAITING_TAKEOVER: null, EPOCH: epoch.to_string()});
    }
    let paused = if before.is_paused() { Value::Null } else { json!(before.spec.paused) };
    let tree = set_paused(target, name, paused, annotations).await?;

    for branch in tree.iter().flat_map(Branch::all) {
        if let Some(advice) = branch.pause(&target.flags) {
            target.ui.warn(format_args!("{} {advice}", branch.reference));
        } else if branch.field::<String>("/status/nodeRef/name").is_some() && !branch.is_true(NODE_READY) {
            let note = "is not Ready. If a MachineHealthCheck selects the Machine, its timeout starts now";
            target.ui.warn(format_args!("the Node of {} {note}", branch.reference));
        }
    }
    Ok(before.is_paused())
}

/// Returns the cluster's tree once the controllers have confirmed the change, or after a timeout.
async fn set_paused(target: &Target, name: &str, paused: Value, annotations: Value) -> Result<Option<Branch>> {
    let (namespace, wanted) = (target.namespace.as_str(), paused == true);
    let patch = json!({"metadata": {"annotations": annotations}, "spec": {"paused": paused}});
    let params = PatchParams { field_manager: Some("rudderpost-pause".into()), ..Default::default() };
    let clusters = target.api::<Cluster>(namespace);
    clusters.patch(name, &params, &Patch::Merge(patch)).await.map_err(|error| target.explain(error))?;

    // Providers need not report a pause.
    let is_behind = |branch: &&Branch| {
        let is_core = matches!(
            branch.role,
            Role::Cluster
                | Role::MachineDeployment
                | Role::MachinePool
                | Role::MachineSet
                | Role::Machine
                | Role::MachineHealthCheck
        );
        is_core && branch.is_true(PAUSED) != wanted && !branch.dynamic().is_some_and(MetaExt::has_paused_annotation)
    };
    let (mut reader, deadline) = (Reader::new(&target.client, namespace, name), Instant::now() + CONFIRMATION_TIMEOUT);
    loop {
        let tree = reader.read().await.map_err(|error| target.explain(error))?;
        let Some(behind) = tree.iter().flat_map(Branch::all).find(is_behind) else { return Ok(tree) };
        if Instant::now() >= deadline {
            target.ui.warn(format_args!(
                "{} has not confirmed the change, so the manager may not be running. The change is stored, and takes \
                 effect when a manager starts",
                behind.reference
            ));
            return Ok(tree);
        }
        tokio::time::sleep(POLL).await;
    }
}
