//! The changes that are going through the fleet: FleetUpgrades, and the waves of ClusterClasses.

use kube::Client;
use kube::api::ListParams;
use rudderpost_api::core::{ClusterClass, FleetUpgrade};
use rudderpost_api::{Conditioned, MetaExt};
use rudderpost_runtime::Outcome;
use serde::Serialize;

use super::report::Verdict;
use super::{list, unless_refused};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    /// Of a FleetUpgrade.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    pub clusters: i32,
    pub ready_clusters: i32,
    pub verdict: Verdict,
    pub message: String,
}

/// Those that have not finished. `None` is all namespaces.
pub async fn read(client: &Client, namespace: Option<&str>) -> kube::Result<Vec<Rollout>> {
    let all = ListParams::default();
    let (upgrades, classes) =
        tokio::join!(list::<FleetUpgrade>(client, namespace, &all), list::<ClusterClass>(client, namespace, &all));
    let mut rollouts = Vec::new();
    for upgrade in unless_refused(upgrades)?.iter().filter(|it| it.is_open()) {
        let status = upgrade.status.clone().unwrap_or_default();
        let clusters = if status.clusters.is_empty() { upgrade.spec.clusters.len() } else { status.clusters.len() };
        let counted = of("FleetUpgrade", upgrade, clusters as i32, status.upgraded_clusters);
        rollouts.push(Rollout { version: Some(upgrade.spec.version.to_string()), ..counted });
    }
    for class in unless_refused(classes)? {
        let status = class.status.clone().unwrap_or_default();
        let rollout = of("ClusterClass", &class, status.clusters.unwrap_or(0), status.ready_clusters);
        rollouts.extend((!rollout.message.is_empty()).then_some(rollout));
    }
    Ok(rollouts)
}

fn of(kind: &'static str, object: &(impl MetaExt + Conditioned), clusters: i32, ready: Option<i32>) -> Rollout {
    let outcome = Outcome::of(object);
    Rollout {
        kind,
        namespace: object.object_meta().namespace.clone().unwrap_or_default(),
        name: object.name().into(),
        version: None,
        clusters,
        ready_clusters: ready.unwrap_or(0),
        verdict: if matches!(outcome, Outcome::Stalled(_)) { Verdict::NeedsAttention } else { Verdict::Waiting },
        message: outcome.blocker().map(|it| it.message.clone()).unwrap_or_default(),
    }
}
