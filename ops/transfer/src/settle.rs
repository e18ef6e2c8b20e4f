//! Waits until the source's controllers have stopped at the fences.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Api, ListParams};
use kube::core::DynamicObject;
use rudderpost_api::MetaExt;
use rudderpost_api::condition::PAUSED;
use rudderpost_ops_providers::Provider;
use rudderpost_runtime::{Shard, lease};
use tokio::time::Instant;

use super::fence;
use super::object::{Key, Movable};
use super::selection::Selection;
use super::side::MoveEndpoint;

/// A provider's way to ask for time, as to save something of its own.
const BLOCK_MOVE: &str = "clusterctl.cluster.x-k8s.io/block-move";
/// Three renewals of a Lease. A controller that shows no sign of life for so long is not waited for.
const SILENCE: Duration = Duration::from_secs(6);
/// Outlasts the cleaning of a host, which is the longest pass.
const LIMIT: Duration = Duration::from_secs(360);
const POLL: Duration = Duration::from_millis(300);

/// The name of the Lease that the kind's controller holds, if that is ours.
pub fn lease_of(key: &Key) -> Option<String> {
    Provider::of_kind(&key.group, &key.kind).map(|provider| lease::name(provider.name))
}

/// For each controller, by the name in [`lease_of`], the latest version of its Leases that have a holder and may cover
/// the namespace. Empty if they cannot be read.
pub async fn leases(side: &MoveEndpoint<'_>) -> BTreeMap<String, Option<String>> {
    let api = Api::<Lease>::namespaced(side.target.client.clone(), lease::DEFAULT_NAMESPACE);
    let mut all: Vec<Lease> = api.list(&ListParams::default()).await.into_iter().flatten().collect();
    all.sort_by_key(|it| it.metadata.resource_version.clone().map(|version| (version.len(), version)));
    let own = Shard { namespace: Some(side.namespace.clone()), filter: None };
    let entry = |lease: &Lease| {
        let (group, _) =
            Shard::of_lease(lease).filter(|(_, shard)| shard.overlaps(&own) && lease::holder(lease).is_some())?;
        Some((lease::name(group), lease.metadata.resource_version.clone()))
    };
    all.iter().filter_map(entry).collect()
}

/// A controller reports a pause only between passes, so one that has not may be in the middle of one.
fn is_unconfirmed(object: &DynamicObject) -> bool {
    // The first status of these may come well after their first pass.
    const LATE: [&str; 7] = [
        "Cluster",
        "KubeadmConfig",
        "KubeadmControlPlane",
        "Machine",
        "MachineDeployment",
        "MachineHealthCheck",
        "MachineSet",
    ];
    object.condition(PAUSED).map_or_else(|| LATE.contains(&object.key().kind.as_str()), |status| status == "False")
}

/// Fences what `select` picks of all that the namespace has or gains meanwhile, and returns it as it then stands.
pub async fn fence_and_settle(
    side: &MoveEndpoint<'_>,
    why: &str,
    select: impl Fn(Vec<DynamicObject>) -> Selection,
) -> Result<Selection> {
    let (started, mut said) = (Instant::now(), false);
    let (mut renewals, mut progress) = (BTreeMap::<String, (Option<String>, Instant)>::new(), (0, started));
    loop {
        let selection = select(side.read().await?);
        let was_fenced = selection.objects.iter().all(fence::is_fenced);
        fence::raise(side, &selection.objects, why).await?;
        for (name, version) in leases(side).await {
            if renewals.get(&name).is_none_or(|(known, _)| *known != version) {
                renewals.insert(name, (version, Instant::now()));
            }
        }
        let unconfirmed = selection.objects.iter().filter(|it| is_unconfirmed(it)).count();
        if unconfirmed != progress.0 || !was_fenced {
            progress = (unconfirmed, Instant::now());
        }
        let is_alive = |object: &DynamicObject| {
            let renewed = lease_of(&object.key()).and_then(|name| renewals.get(&name));
            renewed.is_some_and(|(_, at)| at.elapsed() < SILENCE) || progress.1.elapsed() < SILENCE
        };
        let obstacle = selection.objects.iter().find_map(|it| match it.annotation(BLOCK_MOVE) {
            Some(_) => Some(format!("{} has the annotation {BLOCK_MOVE}", it.key())),
            None => (is_unconfirmed(it) && is_alive(it))
                .then(|| format!("the controller of {} has not yet confirmed the pause", it.key())),
        });
        match obstacle {
            None if was_fenced => return Ok(selection),
            Some(cause) if started.elapsed() > LIMIT => bail!("gave up after {} s: {cause}", LIMIT.as_secs()),
            Some(cause) if started.elapsed() > SILENCE && !std::mem::replace(&mut said, true) => {
                side.target.ui.note(format_args!("Waiting: {cause}"));
            }
            _ => {}
        }
        tokio::time::sleep(POLL).await;
    }
}
