//! The source's steps.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use kube::api::{Api, ListParams};
use kube::core::DynamicObject;
use rudderpost_api::condition::{CAPACITY_AVAILABLE, UP_TO_DATE};
use rudderpost_api::controlplane::KubeadmControlPlane;
use rudderpost_api::core::{Machine, MachineDeployment};
use rudderpost_api::operation::{Kind, OPERATION, Operation};
use rudderpost_api::{MetaExt, labels};
use rudderpost_ops_management::text;

use super::archive::Archive;
use super::folder::Folder;
use super::object::{Key, Movable};
use super::record::{Peer, Record, Stage};
use super::report::TransferOutcome;
use super::selection::select;
use super::side::MoveEndpoint;
use super::{arrival, fence, settle};

/// Something that keeps editing fenced objects, as a GitOps tool may, would never let a copy be true.
const COPIES: usize = 3;

pub enum Destination<'a> {
    Cluster(MoveEndpoint<'a>),
    Folder(Folder),
}

impl Destination<'_> {
    fn peer(&self) -> Peer {
        match self {
            Self::Cluster(side) => side.peer.clone(),
            Self::Folder(folder) => folder.peer(),
        }
    }
}

/// Why the objects cannot be handed over as they stand.
pub(super) fn unsettled_objects(objects: &[DynamicObject], now: Timestamp) -> Vec<String> {
    let by_key: BTreeMap<Key, &DynamicObject> = objects.iter().map(|it| (it.key(), it)).collect();
    let lacks_capacity = |machine: &DynamicObject| {
        let server = machine.referent("/spec/infrastructureRef").and_then(|key| by_key.get(&key));
        server.is_some_and(|it| it.condition(CAPACITY_AVAILABLE) == Some("False"))
    };
    // A copy is created anew, and so would count as made after that time.
    let awaits_rollout = |machine: &DynamicObject| {
        let owners = [
            machine.label(labels::DEPLOYMENT_NAME).map(Key::to::<MachineDeployment>),
            machine.owner_name::<KubeadmControlPlane>().map(Key::to::<KubeadmControlPlane>),
        ];
        let mut times =
            owners.iter().flatten().filter_map(|key| by_key.get(key)?.text("/spec/rollout/after")?.parse().ok());
        machine.condition(UP_TO_DATE) == Some("False") && times.any(|after| machine.created() < after && after <= now)
    };
    let cause = |object: &DynamicObject| {
        let operation = object.annotation(OPERATION).map(serde_json::from_str::<Operation>);
        match operation.map(|operation| operation.map(|it| it.kind)) {
            _ if object.is_deleting() && !fence::has_pending_deletion(object) => {
                Some("is being deleted; wait until it is gone".to_owned())
            }
            _ if !object.is::<Machine>() => None,
            _ if object.text("/spec/providerID").is_none() && !lacks_capacity(object) => {
                Some("has no server yet; wait until it is provisioned, or delete it".into())
            }
            _ if awaits_rollout(object) => {
                Some("is due to be replaced for spec.rollout.after; wait for that, or remove the field".into())
            }
            None | Some(Ok(Kind::Maintenance)) => None,
            Some(Ok(kind)) => Some(format!("is in the middle of its {kind}; wait until that has finished")),
            Some(Err(_)) => Some("is in the middle of an operation; wait until that has finished".into()),
        }
    };
    objects.iter().filter_map(|object| Some(format!("{} {}", object.key(), cause(object)?))).collect()
}

/// Everything that can be known before the first write.
async fn check(source: &MoveEndpoint<'_>, destination: &Destination<'_>) -> Result<Archive> {
    let selection = select(source.read().await?);
    let archive = Archive::new("", &source.namespace, &selection);
    ensure!(
        !archive.objects.is_empty(),
        "namespace {} of {} holds nothing to move; choose another with -n",
        source.namespace,
        source.target
    );
    let mut obstacles = unsettled_objects(&selection.objects, Timestamp::now());
    match destination {
        Destination::Cluster(side) => obstacles.extend(arrival::obstacles(side, &source.peer, &archive).await?),
        Destination::Folder(folder) => obstacles.extend(folder.obstacles()),
    }
    arrival::refuse(obstacles, "nothing was moved")?;
    if let Destination::Cluster(side) = destination {
        arrival::warn_of_missing_controllers(side, &archive).await;
    }
    for resource in &source.kinds.global {
        let api = Api::<DynamicObject>::all_with(source.target.client.clone(), resource);
        for object in api.list_metadata(&ListParams::default()).await.into_iter().flatten() {
            let (kind, name) = (&resource.kind, object.metadata.name.unwrap_or_default());
            source
                .target
                .ui
                .warn(format_args!("{kind} {name} is in no namespace, so it is not moved; the target may need it too"));
        }
    }
    Ok(archive)
}

/// Begins or goes on with a move. A dry run ends after the checks.
pub async fn move_namespace(
    source: &MoveEndpoint<'_>,
    destination: &Destination<'_>,
    dry_run: bool,
) -> Result<TransferOutcome> {
    let (peer, namespace) = (destination.peer(), &source.namespace);
    ensure!(peer.id != source.peer.id, "the source and the target are the same management cluster");
    let mut record = source.record().await?;
    let is_ours = record.peer.id == peer.id && !matches!(record.stage, Stage::Arriving | Stage::Starting);
    if let Some(cause) = record.describe_unfinished_move(namespace).filter(|_| !is_ours) {
        bail!("nothing was moved: {cause}");
    }
    let archive = match record.stage {
        Stage::Settled if is_ours && !record.id.is_empty() && select(source.read().await?).objects.is_empty() => {
            return Ok(TransferOutcome::NothingLeft { namespace: namespace.clone(), peer: peer.name });
        }
        Stage::Settled => check(source, destination).await?,
        _ => Archive::new(&record.id, namespace, &select(source.read().await?)),
    };
    let summary = archive.summary();
    if dry_run {
        return Ok(TransferOutcome::WouldMove { objects: archive.titles(), summary, to: None });
    }
    if let Destination::Folder(_) = destination {
        let question = format!(
            "Move {summary} into a folder? No manager scales or repairs the clusters until they are moved into \
             another management cluster."
        );
        source.target.ui.require_consent(&question, "nothing was moved")?;
    }
    if record.stage == Stage::Settled {
        (record.id, record.peer) = (Archive::new_id(), peer.clone());
        source.store_stage(&mut record, Stage::Leaving).await?;
    }
    if let Err(error) = advance(source, destination, &mut record).await {
        let next_step = source.record().await.unwrap_or(record).describe_unfinished_move(namespace);
        bail!("{}\n{}", text::explain(&error), next_step.map(|it| format!("The {it}")).unwrap_or_default());
    }
    Ok(TransferOutcome::Away { namespace: namespace.clone(), peer: peer.name })
}

async fn advance(source: &MoveEndpoint<'_>, destination: &Destination<'_>, record: &mut Record) -> Result<()> {
    let namespace = &source.namespace;
    if record.stage == Stage::Leaving {
        copy(source, destination, record).await?;
        source.store_stage(record, Stage::HandedOver).await?;
    }
    if record.stage == Stage::HandedOver {
        let mut selection = select(source.read().await?);
        selection.objects.retain(fence::is_fenced);
        let archive = Archive::new(&record.id, namespace, &selection);
        match destination {
            Destination::Cluster(side) => arrival::start(side, &archive).await?,
            Destination::Folder(folder) => folder.publish(&archive)?,
        }
        record.note_departure(&archive.objects);
        // A folder may bring the same move back here, which must not look like one that has arrived.
        record.id += "-left";
        source.store_stage(record, Stage::Delivered).await?;
    }
    source.target.ui.note("Deleting the source's objects; no host is touched");
    fence::purge(source).await?;
    source.store_stage(record, Stage::Settled).await
}

async fn copy(source: &MoveEndpoint<'_>, destination: &Destination<'_>, record: &mut Record) -> Result<()> {
    let why = format!("Moving to {}", record.peer.name);
    source.target.ui.note("Fencing the source");
    let mut copied: Option<Archive> = None;
    for _ in 0..=COPIES {
        let selection = settle::fence_and_settle(source, &why, select).await?;
        let archive = Archive::new(&record.id, &source.namespace, &selection);
        if copied.as_ref().is_some_and(|copied| copied.has_same_objects(&archive)) {
            return Ok(());
        }
        // Behind the fences none of this would ever end.
        if let Err(cause) =
            arrival::refuse(unsettled_objects(&selection.objects, Timestamp::now()), "the move was called off")
        {
            take_back(source, record).await.context("the move could not be called off")?;
            return Err(cause);
        }
        for object in selection.objects.iter().filter(|it| fence::has_pending_deletion(it)) {
            let key = object.key();
            source.target.ui.warn(format_args!(
                "{key} was deleted while fenced for the move. The deletion is not carried over, so the object will \
                 exist on the target"
            ));
        }
        match destination {
            Destination::Cluster(side) => arrival::stage(side, &source.peer, &archive).await?,
            Destination::Folder(folder) => folder.stage(&archive)?,
        }
        copied = Some(archive);
    }
    bail!("the source's objects keep changing; stop what applies them, such as a GitOps tool")
}

/// The record comes first, so that a move that still runs fails at its next step.
pub async fn take_back(source: &MoveEndpoint<'_>, record: &mut Record) -> Result<()> {
    source.store_stage(record, Stage::Leaving).await?;
    fence::lift(source).await.context("the fences stay, and running the move again keeps everything")?;
    record.id.clear();
    source.store_stage(record, Stage::Settled).await
}

#[cfg(test)]
mod tests {
    use rudderpost_api::annotations::FENCED;
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::object;

    #[test]
    fn only_machines_at_rest_or_without_a_host_to_take_can_move() {
        let server = json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "SSHMachine", "name": "waits"});
        let machine = |name, metadata: Value| {
            object("Machine", name, json!({"metadata": metadata, "spec": {"providerID": "ssh://h/1"}}))
        };
        let during = |kind| {
            let operation = Operation::new(kind, "id".into(), jiff::Timestamp::UNIX_EPOCH);
            json!({"annotations": {OPERATION: json!(operation).to_string()}})
        };
        let short = json!({"status": {"conditions": [{"type": CAPACITY_AVAILABLE, "status": "False"}]}});
        let outdated = |name, created: &str| {
            let mut machine =
                machine(name, json!({"creationTimestamp": created, "labels": {labels::DEPLOYMENT_NAME: "md"}}));
            machine.data["status"] = json!({"conditions": [{"type": UP_TO_DATE, "status": "False"}]});
            machine
        };
        let found = unsettled_objects(
            &[
                machine("runs", json!({})),
                machine("serviced", during(Kind::Maintenance)),
                machine("updated", during(Kind::Update)),
                machine("goes", json!({"deletionTimestamp": "2026-01-01T00:00:00Z"})),
                machine("pruned", json!({"deletionTimestamp": "2026-01-01T00:00:00Z", "annotations": {FENCED: ""}})),
                object("Machine", "boots", json!({"spec": {}})),
                object("Machine", "waits", json!({"spec": {"infrastructureRef": server}})),
                object("SSHMachine", "waits", short),
                object("MachineDeployment", "md", json!({"spec": {"rollout": {"after": "2026-01-02T00:00:00Z"}}})),
                outdated("overdue", "2026-01-01T00:00:00Z"),
                outdated("newer", "2026-01-03T00:00:00Z"),
            ],
            Timestamp::MAX,
        );
        let names: Vec<_> = found.iter().filter_map(|line| line.split(' ').nth(1)).collect();
        assert_eq!(names, ["updated", "goes", "boots", "overdue"]);
    }
}
